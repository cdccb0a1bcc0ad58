"""The schema of a scenario, as written in a file or sent in a scenario change."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, StringConstraints, model_validator
from pydantic.json_schema import SkipJsonSchema

from cuecard.ids import Id
from cuecard.language.answer_tagger import AnswerKind
from cuecard.language.locale import PhraseCategory
from cuecard.schema.base import (
    COERCE_TO_TEXT,
    LIST_TAG,
    MAPPING_TAG,
    SCALAR_TAG,
    Name,
    Phrase,
    Phrases,
    StrictModel,
    Text,
    Texts,
    Value,
    build_shape_discriminator,
)
from cuecard.schema.letter_case import match_case_at

END_STAGE = "end"
MAX_RULES = 50
MAX_EXAMPLES_PER_RULE = 20
_STAGE_REFERENCE_PATHS = (
    "stages.*.next",
    "stages.*.next.*.to",
    "stages.*.on_silence",
    "stages.*.call.on_failure",
    "whenever.*.to",
    "whenever.*.call.on_failure",
)
Label = Annotated[Id, COERCE_TO_TEXT]
Language = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z]{2,3}$", to_lower=True)]
Expression = Literal["neutral", "friendly", "happy", "curious", "concerned"]
ToolName = Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,128}$")]
ToolNames = Annotated[list[ToolName], Field(max_length=20)]
Pronunciations = Annotated[dict[Phrase, Phrase], Field(max_length=200)]


class ImprovisedLine(StrictModel):
    """A line that the LLM generates from an instruction."""

    say: Texts = []
    """Spoken first, as written, while the model writes."""
    improvise: Text
    """What the model is asked to do. If it comes out empty, the model is not asked."""
    otherwise: Texts | None = None
    """Spoken instead of the model's output if a guard blocks it."""
    max_sentences: int | None = Field(None, ge=1)
    """Overrides the scenario's `max_sentences`."""


Line = Annotated[
    Annotated[Text, SCALAR_TAG]
    | Annotated[list[Text], Field(max_length=200), LIST_TAG]
    | Annotated[ImprovisedLine, MAPPING_TAG],
    build_shape_discriminator("a line"),
]


class EventLines(StrictModel):
    """The line to speak for each event. A stage's lines override the scenario's."""

    right: Line | None = None
    """After a right answer."""
    wrong: Line | None = None
    """After a wrong answer, before any hint."""
    missed: Line | None = None
    """After the last of the attempts."""
    answered: Line | None = None
    """After an answer to a question that has no right answer."""
    unclear: Line | None = None
    """The answer was not understood."""
    help: Line | None = None
    """The person asks for help or for the answer; a hint follows."""
    thinking: Line | None = None
    """The person asks for time."""
    off_topic: Line | None = None
    """The person talks of something else."""
    question: Line | None = None
    """The person asks about the lesson. By default your `off_topic`, or the model replies."""
    skipped: Line | None = None
    """The person skips a question."""
    required: Line | None = None
    """The person asks to skip a question that cannot be skipped; a hint follows."""
    correction: Texts | None = None
    """The person corrects their previous answer, and that question is reopened."""
    too_late: Line | None = None
    """The person corrects an answer that has been marked, or sent to a tool."""
    confirm_stop: Texts | None = None
    """Asks whether the person wants to stop."""
    continuing: Texts | None = None
    """The person does not want to stop after all."""
    stopped: Line | None = None
    """The person stops the scenario. It replaces the ending."""
    silence: Line | None = None
    """Nobody has spoken for `silence_seconds`."""
    resume: Line | None = None
    """Replaces the greeting when saved progress is resumed."""
    waiting: Texts | None = None
    """A tool call is running."""
    failed: Texts | None = None
    """A tool has failed."""
    called_off: Texts | None = None
    """A request to the robot is withdrawn before it starts."""
    blocked: Texts | None = None
    """Replaces output that a guard has blocked."""
    garbled: Texts | None = None
    """Part of the audio was lost."""
    recognised: Texts | None = None
    """Greets a known face, and asks if it is them."""
    confirmed: Texts | None = None
    """The person confirms the recognised identity."""
    mistaken: Texts | None = None
    """The person denies the recognised identity."""


Choices = Annotated[
    Annotated[Text, SCALAR_TAG]
    | Annotated[list[Phrase], Field(max_length=200), LIST_TAG]
    | Annotated[dict[Phrase, Phrases], Field(max_length=200), MAPPING_TAG],
    build_shape_discriminator("a list of choices"),
]


class Question(StrictModel):
    """A question, with its choices, right answers and hints."""

    ask: Texts | None = None
    """The question, or variants of it."""
    choices: Choices | None = None
    """A list, or each choice with other ways to say it, or a template that gives a list."""
    answer: Texts | None = None
    """The right answer, or several. It is kept from the model."""
    hints: Texts | None = None
    """Given one at a time, in order."""


class Exercise(Question):
    """One of a stage's questions. Any other key is a variable for the stage's templates."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Value]


class AnswerRejectionRule(StrictModel):
    """Rejects an answer that meets a condition, without counting it as an attempt."""

    when: Text = Field(alias="if")
    """A condition on `said` or `given`."""
    say: Line


class Branch(StrictModel):
    """A transition to another stage, with an optional condition."""

    when: Text | None = Field(None, alias="if")
    to: Label
    """A stage, or `end`."""


class StageToolCall(StrictModel):
    """A tool call that a stage or a rule makes."""

    tool: ToolName
    arguments: dict[str, JsonValue] = Field({}, alias="with")
    """Any text in them is a template."""
    on_failure: Label | None = None
    """The stage to go to. Without it, the `failed` line is spoken, and a stage ends the run."""


Examples = Annotated[Phrases, Field(max_length=MAX_EXAMPLES_PER_RULE)]


class Rule(StrictModel):
    """A response to something that the person may say at any time."""

    heard: Phrases = []
    """Phrases that trigger the rule. One must be the whole utterance."""
    examples: Examples = []
    """Utterances that trigger the rule, as does any other with the same meaning."""
    counterexamples: Examples = []
    """Similar utterances that must not trigger the rule."""
    when: Text | None = Field(None, alias="if")
    """A condition for the rule to apply."""
    call: StageToolCall | None = None
    """A tool call. `say` and `to` wait for it to succeed, and `say` can use `result`."""
    say: Line | None = None
    to: Label | SkipJsonSchema[None] = None  # A response omits it, and never has a null.
    """A stage, or `end`. Without it, the open question is asked again."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if not (self.examples or "heard" in self.model_fields_set):
            raise ValueError("a rule needs 'heard' or 'examples'")
        if not (self.say or self.has_effect):
            raise ValueError("a rule needs 'say', 'call' or 'to'")
        return self

    @property
    def has_effect(self) -> bool:
        return bool(self.call or self.to)


Rules = Annotated[list[Rule], Field(max_length=MAX_RULES)]


class Stage(Question):
    """One state of a scenario: it can speak, ask questions, call a tool or talk freely."""

    name: Label
    say: Line | None = None
    """Spoken on arriving."""
    instructions: Text | None = None
    """Added to the scenario's while this stage runs."""
    expression: Expression | None = None
    """Overrides the scenario's `expression`."""
    tools: ToolNames = []
    """The model may call these here."""

    expect: AnswerKind | None = None
    """The kind of answer. By default `choice` if there are choices, and otherwise `text`."""
    exercises: list[Exercise] = Field([], max_length=500)
    shuffle: bool = False
    generate: dict[Name, Texts] = Field({}, max_length=20)
    """For each name a range such as `2 to 9`, a list to pick from, or a template."""
    where: Text | None = None
    """A condition that generated values must meet."""
    count: Text | None = None
    """How many exercises. By default all that are listed, or one."""
    attempts: int | None = Field(None, ge=1)
    """Wrong answers before moving on. By default only a right answer moves on."""
    skippable: bool | None = None
    """By default, a question can be skipped if it has `attempts` or nothing needs its answer."""
    hints_after: int = Field(1, ge=1)
    """Wrong answers before the first hint."""
    strip: Phrases = []
    """Prefixes to remove from a free-text answer, such as `my name is`."""
    refuse: list[AnswerRejectionRule] = Field([], max_length=20)
    """Answers to reject, without counting them as attempts."""
    call: StageToolCall | None = None

    save: Name | None = None
    """A variable for the answer, or for the tool's result."""
    assign: dict[Name, Value] = Field({}, alias="set", max_length=50)
    """Variables to set after each answer or result, or on arriving if there is neither."""
    until: Text | None = None
    """The stage goes on until this holds. Without a question, the model talks freely meanwhile."""
    next: (
        Annotated[
            Annotated[Label, SCALAR_TAG] | Annotated[list[Branch], Field(max_length=50), LIST_TAG],
            build_shape_discriminator("a stage's name, or a list of '- if: … to: …'"),
        ]
        | None
    ) = None
    """A stage, `end`, or branches of which the first that holds is taken. By default, the next."""
    on_silence: Label | None = None
    """The stage to go to once the `silence` line has twice had no reply."""
    lines: EventLines = EventLines()

    @property
    def has_question(self) -> bool:
        return bool(self.ask or self.exercises)

    @property
    def is_graded(self) -> bool:
        return bool(self.answer or any(exercise.answer for exercise in self.exercises))

    @property
    def branches(self) -> list[Branch]:
        return [Branch(to=self.next)] if isinstance(self.next, str) else self.next or []


class Scenario(StrictModel):
    """An agent's behaviour: its instructions, guards, tools and stages."""

    name: Label
    instructions: Text
    """What the model is told to do."""
    greeting: Line | None = None
    """Spoken as written when the scenario starts."""
    language: Language | None = None
    """A code such as `hr`. By default, `CUECARD_LANGUAGE`."""
    voice: Annotated[str, StringConstraints(pattern=r"^[a-z]+_[A-Z]+-\w+-\w+$")] | None = None
    """A Piper voice, such as `en_US-john-medium`."""
    pronunciations: Pronunciations = {}
    """Written forms, each with what the voice says instead. Overrides those of `agent.yaml`."""
    expression: Expression = "friendly"
    """The avatar's default expression."""
    variables: dict[Name, Value] = Field({}, max_length=50)
    """The variables and their initial values."""

    never_say: Phrases = []
    """Phrases that must not be spoken."""
    secrets: Phrases = []
    """Words or numbers that only an authored line may say."""
    max_words: int | None = Field(None, ge=1)
    """The word limit for the generated part of a reply."""
    max_sentences: int | None = Field(None, ge=1)
    """The sentence limit for the generated part of a reply."""
    tools: ToolNames = []
    """The model may call these in every stage."""
    robot: bool = False
    """In free talk, what is said goes first to the session's robot, as a task."""

    stages: list[Stage] = Field([], max_length=100)
    whenever: Rules = []
    """Rules that apply in every stage, and in free conversation."""
    silence_seconds: float | None = Field(None, ge=0, le=3600)
    """Before the `silence` line; 0 for never. By default 20 after a question, else never."""
    lines: EventLines = EventLines()
    phrases: dict[PhraseCategory, Phrases] = {}
    """More ways to say yes, ask for help and so on."""
    ending: Line | None = None
    """Spoken after the last stage."""
    after_ending: Literal["talk", "restart"] = "talk"
    """Let the model talk on, or end the visit and be ready for the next person."""
    resume: bool = True
    """Whether to resume a person's unfinished progress."""

    @model_validator(mode="before")
    @classmethod
    def _match_stage_case(cls, data: Any) -> Any:
        stages = data.get("stages") if isinstance(data, dict) else None
        if isinstance(stages, list):
            names = [
                END_STAGE,
                *(str(stage.get("name")) for stage in stages if isinstance(stage, dict)),
            ]
            for path in _STAGE_REFERENCE_PATHS:
                data = match_case_at(data, path, names)
        return data

    def find_stage(self, name: str | None) -> Stage | None:
        return next((stage for stage in self.stages if stage.name == name), None)

    def get_next_stage_name(self, stage: Stage) -> str:
        names = [*(candidate.name for candidate in self.stages), END_STAGE]
        return names[names.index(stage.name) + 1]
