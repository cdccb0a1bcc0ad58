"""Interprets a turn's utterance, and returns the result as data for the pure scenario step."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from cuecard.concurrency.tasks import start_in_daemon_thread
from cuecard.language.stop_commands import has_stop_command
from cuecard.messages.cues import SafetyCategory, Trigger
from cuecard.messages.turn_traces import SafetyResult
from cuecard.schema.scenario import Rule
from cuecard.settings import Settings
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.engine.intents import Intents
from cuecard_prompt.understanding.intent_model import load_intent_model
from cuecard_prompt.understanding.meaning_classifier import classify_meaning
from cuecard_prompt.understanding.rule_matcher import RuleMatcher
from cuecard_prompt.understanding.safety_classifier import load_safety_classifier
from cuecard_prompt.understanding.safety_screen import SafetyScreen

MAX_INLINE_CHARACTERS = 80
"""Text up to this long takes a few milliseconds, and must not queue behind long texts."""


@dataclass(frozen=True)
class Interpretation:
    """What an utterance means. The same state and trigger always give the same value."""

    safety: SafetyResult | None = None
    intents: Intents = field(default_factory=Intents)

    @property
    def safety_category(self) -> SafetyCategory | None:
        return self.safety.category if self.safety else None


class UtteranceInterpreter:
    """Runs the models that interpret an utterance. Construction loads them, and so blocks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._safety_screen = SafetyScreen(load_safety_classifier(settings))
        self._intent_model = load_intent_model(settings)
        self._rule_matcher = RuleMatcher(self._intent_model)

    def interpret_turn(self, state: Conversation, trigger: Trigger) -> Interpretation:
        context, text = state.build_context(self._settings), _get_text(trigger)
        safety = self._safety_screen.screen_text(
            text, context.language, state.session.agent, trigger.concern
        )
        # No match by meaning may keep a stop command from a robot.
        if not text or (state.scenario.robot and has_stop_command(text)):
            return Interpretation(safety)
        rule_matches, meaning = self._rule_matcher.match_rules(text, context), None
        if state.scenario.stages:
            meaning = classify_meaning(self._intent_model, text, context.language)
        return Interpretation(safety, Intents(rule_matches, meaning))

    async def interpret_turn_async(self, state: Conversation, trigger: Trigger) -> Interpretation:
        """Run `interpret_turn`, in a worker thread if it has much to embed."""
        text, rules = _get_text(trigger), [*state.scenario.whenever, *state.session.agent.whenever]
        if not text:  # This replica may not have seen an inline scenario yet.
            self.prepare_rules(rules)
        elif len(text) > MAX_INLINE_CHARACTERS or not self._rule_matcher.is_prepared(rules):
            return await asyncio.to_thread(self.interpret_turn, state, trigger)
        return self.interpret_turn(state, trigger)

    def prepare_rules(self, rules: Sequence[Rule]) -> None:
        """Embed the examples of `rules` in the background, so that no turn has to."""
        if not self._rule_matcher.is_prepared(rules):
            start_in_daemon_thread(partial(self._rule_matcher.prepare_rules, rules))


def _get_text(trigger: Trigger) -> str:
    return trigger.utterance.text if trigger.utterance else ""
