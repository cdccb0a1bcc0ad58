"""Asks a user whose face was recognized to confirm their identity."""

from copy import copy
from typing import NamedTuple

from cuecard.language.answer_parser import is_only_phrase, parse_answer
from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.language.locale import get_locale
from cuecard.language.phrase_matcher import get_phrase_matcher
from cuecard.language.qualifiers import has_reservation
from cuecard.messages.cues import Trigger
from cuecard.messages.speech_events import Utterance
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.state import Conversation, UserSnapshot

ANSWER_TIMEOUT_SECONDS = 10


class IdentityCheck(NamedTuple):
    """The trigger after an identity check, and the name of any line to speak."""

    trigger: Trigger
    """The trigger, without an utterance that only confirmed the identity."""
    line_name: str | None = None
    consumes_turn: bool = False


def build_expectation(language: str) -> AnswerExpectation:
    return AnswerExpectation(kind="yes_no", language=language)


def check_identity(state: Conversation, trigger: Trigger, language: str) -> IdentityCheck:
    """Advance the user's identity status in `state`, which must be the turn's own copy."""
    user, utterance, trigger = state.person, trigger.utterance, copy(trigger)
    if user is None or user.is_verified or (utterance and utterance.garbled):
        return IdentityCheck(trigger)
    if user.standing == "seen":
        state.visit.person = user.copy_with_status("asked")
        return IdentityCheck(trigger, "recognised", consumes_turn=True)
    text = utterance and utterance.text
    answer = _parse_confirmation(text, user, language) if text else None
    if answer == "no" or user.standing == "denied":
        state.visit.person = user.copy_with_status("denied")
        return IdentityCheck(trigger, "mistaken", consumes_turn=True)
    if answer == "yes":
        trigger.utterance = Utterance(text="") if state.run.greeted else None
        state.visit.person = user.copy_with_status("confirmed")
        transitions.restore_withheld_runs(state)
        return IdentityCheck(trigger, "confirmed")
    if user.standing == "asked":  # The timeout was for the identity question, not the scenario's.
        trigger.silence = False
    state.visit.person = user.copy_with_status("unconfirmed")
    return IdentityCheck(trigger)


def _parse_confirmation(user_text: str, user: UserSnapshot, language: str) -> str | None:
    """Return "yes", "no" or None.

    A yes must be the whole utterance, so "Yes, I'm her brother" is not a confirmation.
    """
    locale, name = get_locale(language), user.profile.name or user.user
    claims, denials = (
        [pattern.replace("NAME", name) for pattern in patterns]
        for patterns in (locale.claims, locale.denials)
    )
    if get_phrase_matcher(tuple(denials), language).find_first(user_text):
        return "no"
    if user.standing == "asked":
        if parse_answer(user_text, build_expectation(language)).value == "no":
            return "no"
        claims += [*locale.phrases["yes"], *locale.phrases["agrees"]]
    claims += [f"{yes} {claim}" for yes in locale.phrases["yes"][:2] for claim in claims]
    is_unqualified = "?" not in user_text and not has_reservation(user_text, language)
    return "yes" if is_unqualified and is_only_phrase(user_text, claims, language) else None
