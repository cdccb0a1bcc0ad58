"""Reads an utterance while a question is open: by the grammar first, and then by its meaning."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from cuecard.language.answer_parser import AnswerValue, parse_answer
from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.language.locale import get_locale
from cuecard.language.tokenizer import fold_text, split_words
from cuecard.messages.turn_traces import IntentResult
from cuecard.schema.scenario import Stage
from cuecard_prompt.engine.exercises import RenderedQuestion
from cuecard_prompt.engine.intents import MeaningMatch
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.templates.values import to_text

type InputKind = Literal[
    "answer", "unclear", "off_topic", "help", "repeat", "thinking",
    "skip", "stop", "correction", "question",
]  # fmt: skip


@dataclass(frozen=True)
class QuestionInput:
    """The reading of an utterance, with its value if `kind` is `answer`."""

    kind: InputKind
    value: AnswerValue = ""
    is_free_text: bool = False
    """The question accepts any words, so the grammar has not understood them."""
    match: MeaningMatch | None = None
    """The meaning that decided `kind`, or None if the grammar did."""

    def build_trace(self) -> IntentResult:
        if match := self.match:
            return IntentResult(
                tier="embedding", name=self.kind, source=match.meaning, score=match.score
            )
        return IntentResult(tier="grammar", name=self.kind, source="grammar")


def read_input(
    text: str,
    stage: Stage,
    question: RenderedQuestion,
    progress: Progress,
    match: MeaningMatch | None,
) -> QuestionInput:
    parsed = parse_input(text, stage, question)
    if match is None or not _overrides_grammar(match, parsed, question, progress):
        is_correction = progress.last_answer and _may_correct_last_answer(text, parsed, question)
        return QuestionInput("correction") if is_correction else parsed
    if parsed.kind == "answer" and match.meaning == "stop":  # It may be a guess, so confirm it.
        match = replace(match, is_certain=False)
    match match.meaning:
        case "yes" | "no":
            return QuestionInput("answer", match.meaning, match=match)
        case "wait":
            return replace(parsed, kind="thinking", match=match)
        case meaning:
            return replace(parsed, kind=meaning, match=match)


def parse_input(text: str, stage: Stage, question: RenderedQuestion) -> QuestionInput:
    """Read `text` by the grammar alone."""
    kind, answer = parse_answer(text, question.expectation, question.correct_answers)
    if kind != "answer" or question.expectation.kind != "text":
        return QuestionInput(kind, answer)
    answer = _strip_prefixes(to_text(answer), stage.strip)
    return QuestionInput("answer" if answer else "unclear", answer, is_free_text=True)


def read_confirmation(text: str, language: str, match: MeaningMatch | None) -> str | None:
    """Return "yes", "no" or None, for the answer to whether the user wants to stop."""
    kind, value = parse_answer(text, AnswerExpectation(kind="yes_no", language=language))
    if kind == "answer":
        return str(value)
    return {"yes": "yes", "stop": "yes", "no": "no"}.get(match.meaning) if match else None


def _overrides_grammar(
    match: MeaningMatch, parsed: QuestionInput, question: RenderedQuestion, progress: Progress
) -> bool:
    is_understood = parsed.kind not in ("unclear", "off_topic")
    is_yes_no = question.expectation.kind == "yes_no"
    if match.meaning in ("yes", "no"):
        return is_yes_no and not is_understood
    if match.meaning == "correction":
        # The grammar reads "I meant four" as four, but cannot know which question it answers.
        is_denial = is_yes_no and parsed.value == "no" and not question.correct_answers
        is_likely = match.is_certain or parsed.kind != "answer"
        return progress.last_answer is not None and is_likely and not is_denial
    if parsed.kind == "answer" and question.expectation.kind == "word":
        # The grammar takes any unknown word for a guess, even "stumped" or "quit".
        is_request = match.meaning in ("help", "stop") or (
            match.meaning == "skip" and match.is_certain
        )
        is_wrong = bool(question.correct_answers) and parsed.value not in question.correct_answers
        return is_request and is_wrong
    if parsed.kind == "answer":
        # In free text, a question may be a line of a story, or the user's enquiry.
        return parsed.is_free_text and match.is_certain and match.meaning != "question"
    if parsed.kind == "help":  # The grammar also uses this for requests that it has no kind for.
        return match.meaning == "skip" or (
            match.is_certain and match.meaning in ("stop", "question")
        )
    return not is_understood


def _may_correct_last_answer(text: str, parsed: QuestionInput, question: RenderedQuestion) -> bool:
    """Return whether a number comes after a retraction with nothing to retract: "no wait, 44"."""
    expectation = question.expectation
    if parsed.kind != "answer" or expectation.kind != "number":
        return False
    phrases = get_locale(expectation.language).phrases
    opening = " ".join(word.text for word in split_words(text))
    return parsed.value not in question.correct_answers and opening.startswith(
        tuple(f"{fold_text(phrase)} " for phrase in (*phrases["retracts"], *phrases["restarts"]))
    )


def _strip_prefixes(text: str, prefixes: list[str]) -> str:
    """Remove any leading `prefixes` and trailing punctuation from `text`."""
    longest_first = sorted(prefixes, key=len)[::-1]
    patterns = [re.escape(prefix).replace("'", "['’]") for prefix in longest_first]  # noqa: RUF001
    match = re.match(rf"(?i)(?:(?:{'|'.join(patterns)})\b\W*)+", text) if patterns else None
    return text[match.end() if match else 0 :].rstrip(" .!")
