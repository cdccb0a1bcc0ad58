"""Defines the schema of `agent.yaml`: the agent's identity and the rules for every scenario."""

from pydantic import Field

from cuecard.language.guardrails import Guard, SafetyFilter
from cuecard.messages.users import Profile
from cuecard.schema.base import Phrase, Phrases, StrictModel, Text
from cuecard.schema.scenario import Language, Pronunciations, Rules, Scenario, ToolNames
from cuecard.settings import Settings
from cuecard_prompt.engine.context import ScenarioContext


class Tools(StrictModel):
    """The tool policy that applies to every scenario."""

    always: ToolNames = []
    """The model may call these in every scenario."""
    never: ToolNames = []
    """No scenario may use these."""


class Skills(StrictModel):
    """The names of the scenarios in which each built-in skill applies. `*` is a wildcard."""

    clock: Phrases = []
    """Tells the time and the date."""
    calculate: Phrases = []
    """Does exact arithmetic."""
    decline: Phrases = []
    """Says that it cannot set reminders, call, send, buy, or look up the weather or the news."""


class Safety(StrictModel):
    """The settings of the safety filter on user and agent speech."""

    screen: bool = True
    """Check what is heard by its meaning, and what is said against the built-in lists."""
    unsuitable: Phrases = []
    """More phrases to stop."""
    distress: Phrases = []
    """More phrases that raise an alert."""
    allow: Phrases = []
    """Phrases to take off the built-in lists, and to hide from the classifier."""
    unsuitable_reply: dict[Language, Text] = {}
    """By language, in place of the built-in line."""
    distress_reply: dict[Language, Text] = {}
    """By language, in place of the built-in line."""


class Agent(StrictModel):
    """The agent's identity, and the rules that apply to every scenario."""

    identity: Text | None = None
    """Who the agent is."""
    style: Text | None = None
    """How it speaks."""
    rules: list[Phrase] = Field([], max_length=50)
    """Told to the model, as outranking the scenario."""
    never_say: Phrases = []
    """Enforced, on authored lines too."""
    max_words: int | None = Field(None, ge=1)
    """In the model's part of a reply. A scenario can only lower it."""
    max_sentences: int | None = Field(None, ge=1)
    """In the model's part of a reply. A scenario can only lower it."""
    pronunciations: Pronunciations = {}
    """Written forms, each with what the voice says instead. Captions keep the written form."""
    tools: Tools = Tools()
    skills: Skills = Skills()
    """A skill that is left out keeps its default scenarios."""
    safety: Safety = Safety()
    whenever: Rules = []
    """Rules for every scenario, whose own rules take precedence. `to` can only be `end`."""

    def merge_with_defaults(self, defaults: Agent) -> Agent:
        """Return `defaults`, overridden by the fields that this agent sets explicitly."""
        skills = _override_fields(defaults.skills, self.skills)
        return _override_fields(defaults, self).model_copy(update={"skills": skills})

    def build_screen(self, language: str, extra_phrases: list[str]) -> SafetyFilter | None:
        safety = self.safety
        return (
            SafetyFilter(language=language, add=extra_phrases, allow=safety.allow)
            if safety.screen
            else None
        )

    def build_context(
        self,
        scenario: Scenario,
        settings: Settings,
        user: str | None = None,
        profile: Profile | None = None,
    ) -> ScenarioContext:
        language, profile = scenario.language or settings.language, profile or Profile()
        guard = Guard(
            language=language,
            never_say=[*self.never_say, *profile.never_say, *scenario.never_say],
            screen=self.build_screen(language, self.safety.unsuitable),
            max_words=self.max_words,
            max_sentences=self.max_sentences,
        )
        return ScenarioContext(
            scenario,
            language,
            guard,
            {"id": user or "", "name": profile.name or ""},
            rules=[*scenario.whenever, *self.whenever],
        )


def _override_fields[Model: StrictModel](defaults: Model, overrides: Model) -> Model:
    return defaults.model_copy(
        update={key: getattr(overrides, key) for key in overrides.model_fields_set}
    )
