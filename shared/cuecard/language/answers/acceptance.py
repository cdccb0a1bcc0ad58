"""Accepts an answer only if the grammar accounts for every other word of the utterance."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cuecard.language.answer_tagger import AnswerValue, Span
from cuecard.language.answers import asides, reductions
from cuecard.language.answers.question import Question
from cuecard.language.answers.spans import (
    CORRECTION_LABELS,
    NEUTRAL_LABELS,
    NO_SPAN,
    has_label,
    has_role,
    is_adversative,
    is_question_word,
    iterate_neighbors,
    split_clauses,
)
from cuecard.language.answers.statements import find_stated_answer

MAX_OPENER_SPANS = 4
_GUESS_OPENER_ROLES = ("hesitates", "doubts", "subjects", "equals", "contrasts", "conclusions")
INCOMPLETE_ENDINGS = (",", "...", "…", "-")


@dataclass(frozen=True)
class AnswerFinder:
    """Finds the one value that the spans of an utterance give as an answer."""

    question: Question
    correct_answers: Collection[AnswerValue]
    text: str

    @property
    def has_question_mark(self) -> bool:
        return self.text.endswith("?")

    @property
    def is_graded(self) -> bool:
        return bool(self.correct_answers)

    def find_answer(self, spans: list[Span]) -> AnswerValue | None:
        kind = self.question.kind
        if not spans or self._is_unfinished(spans[-1]) or self._has_inquiry(spans):
            return None
        spans, rejections = self._reduce_spans(spans)
        if kind == "yes_no" and self.is_graded:  # "Okay" does not say that a whale is a mammal.
            spans = [span for span in spans if "acknowledgments" not in span.roles]
        if kind == "yes_no" and (value := self._find_opening_answer(spans)):
            return value
        is_statement = not rejections and (self.is_graded or not self.has_question_mark)
        if is_statement and (
            value := find_stated_answer(spans, self.question, self.correct_answers)
        ):
            return value
        candidates = [span for span in spans if span.label == "candidate"]
        if not candidates:
            is_bare = all(span.label in (*NEUTRAL_LABELS, "restarts") for span in spans)
            return self._eliminate_options(rejections) if is_bare else None
        value = candidates[0].value
        if value in rejections or any(span.value != value for span in candidates):
            return None
        if kind == "yes_no":
            return value if self._accepts_yes_no(spans, candidates) else None
        if self.is_graded and any(map(self._is_request, spans)):
            return None
        if kind == "number":
            return value if self._accepts_number(spans, candidates) else None
        return value if self._accepts_choice(spans, candidates[0]) else None

    def _reduce_spans(self, spans: list[Span]) -> tuple[list[Span], reductions.Rejections]:
        kind = self.question.kind
        spans = asides.remove_reason(asides.remove_thanks(spans))
        if kind == "number":
            spans = asides.remove_working(spans, self.correct_answers)
            spans = reductions.remove_restatement(spans, self.question)
            spans = asides.remove_distribution(spans)
        elif kind != "yes_no":
            spans = asides.remove_deliberation(reductions.label_determiners(spans))
        # A remark can reject an answer that is only echoed: "Volcanoes? We did those".
        # It can also amend a confirmation: "yes, we have a dog".
        may_have_remark = kind != "yes_no" or self.question.is_offer
        if self.is_graded or (may_have_remark and "?" not in self.text[:-1]):
            spans = asides.remove_remarks(spans, kind, is_graded=self.is_graded)
        spans = reductions.remove_retracted(reductions.label_common_words(spans))
        if kind in ("choice", "word"):
            spans = reductions.remove_modifiers(spans)
        if kind == "choice" and not self.is_graded:
            spans = reductions.remove_adjectives(spans, self.question)
        return reductions.remove_negated(spans)

    def _is_request(self, span: Span) -> bool:
        """Distinguish "give me five" from "they need water", where the question has the verb."""
        return "requests" in span.roles and not all(map(self.question.has_word, span.words))

    def _is_unfinished(self, last_span: Span) -> bool:
        """Return whether the utterance ends in "and", "but" or "I mean…"."""
        is_restarting = last_span.label == "restarts" and self.text.endswith(INCOMPLETE_ENDINGS)
        return is_restarting or "conjunctions" in last_span.roles or is_adversative(last_span)

    def _has_inquiry(self, spans: Sequence[Span]) -> bool:
        """Return whether a clause asks about a candidate, as in "do you have tea"."""
        if self.is_graded and self.question.kind != "yes_no":  # "Is the answer 12?" is a guess.
            return False
        openers = tuple(f"{opener} " for opener in self.question.locale.inquiries)
        for clause in split_clauses(span for span in spans if span.label != "hesitates"):
            start = " ".join(word for span in clause[:MAX_OPENER_SPANS] for word in span.words)
            is_inquiry = f"{start} ".startswith(openers) and "requests" not in clause[0].roles
            if is_inquiry and has_label(clause, "candidate"):
                return True
        return False

    def _find_opening_answer(self, spans: Sequence[Span]) -> AnswerValue | None:
        """Return an opening yes or no that the words after it can only explain.

        That holds for a no, and for a yes about a fact: "yes, back in March".
        """
        question, skipped_labels = self.question, ("filler", "hesitates", *CORRECTION_LABELS)
        index = next((i for i, span in enumerate(spans) if span.label not in skipped_labels), None)
        if index is None or spans[index].value is None or has_role(spans[:index], "doubts"):
            return None
        first, rest = spans[index], spans[index + 1 :]
        following = rest[0] if rest and rest[0].clause == first.clause else NO_SPAN
        if first.is_tentative and (following is not NO_SPAN or self.has_question_mark):
            return None
        if has_label(rest, "help", "repeat"):
            return None
        if first.value == "yes":
            is_factual = self.is_graded or (
                question.has_phrase(question.locale.questions.factual) and not question.numbers
            )
            is_qualified = has_role(rest, "contrasts", "doubts") or any(
                span.value == "no" or span.label in ("negates", "qualifies") for span in rest
            )
            is_firm = "filler" not in first.roles or not first.is_tentative  # Not "okay, so…".
            return "yes" if is_factual and is_firm and not is_qualified else None
        # "No, that's fine" declines an offer, but confirms a read-back.
        is_contradicted = any(
            span.value == "yes" and (question.is_read_back or "function_words" not in span.roles)
            for span in rest
        )
        is_determiner = "determiners" in first.roles and following.label == "unknown_word"
        return None if is_contradicted or is_determiner else "no"

    def _eliminate_options(self, rejections: reductions.Rejections) -> AnswerValue | None:
        """Return the only option that was not rejected, if rejecting the others selects it.

        "I don't want tea" does not order coffee, but "without milk" is black.
        """
        question = self.question
        if question.kind == "yes_no":
            return "no" if list(rejections) == ["yes"] and rejections["yes"] else None
        remaining = [name for name in question.choice_names if name not in rejections]
        if question.kind != "choice" or len(remaining) != 1 or not rejections:
            return None
        selects_other = all(
            negation
            and (
                "complements" in negation.roles
                or (self.is_graded and "negates" in negation.roles)
                or question.is_accompaniment(str(value))
            )
            for value, negation in rejections.items()
        )
        return remaining[0] if selects_other else None

    def _accepts_yes_no(self, spans: Sequence[Span], candidates: Sequence[Span]) -> bool:
        is_tentative = all(span.is_tentative for span in candidates)
        is_doubtful = has_role(spans, "doubts") or (is_tentative and self.has_question_mark)
        if has_role(spans, "help") or (is_doubtful and not self.is_graded):
            return False
        first = candidates[0]
        rest = spans[spans.index(first) :]
        if first.value == "yes" and has_role(rest, "contrasts"):
            return False
        # "Friday is right" confirms only a part.
        opening = spans[: spans.index(first)]
        is_partial = has_role(opening[-1:], "equals") and any(map(is_question_word, opening))
        if is_partial and is_tentative and self.question.is_read_back:
            return False
        # "It is nice" is a statement, and not the short answer "it is".
        is_clause = " ".join(first.words) in self.question.locale.short_answers.get("yes", ())
        if is_clause and has_label(split_clauses(rest)[0], "function_word"):
            return False
        # "I'm ready" answers "Are you ready?", but "I'm fine" can be a refusal.
        is_echo = any(self.question.words.issuperset(span.words) for span in candidates)
        return (
            _is_consumed(spans, "personal") if is_echo or not is_tentative else _is_consumed(spans)
        )

    def _accepts_number(self, spans: Sequence[Span], candidates: Sequence[Span]) -> bool:
        # "Two and two" is not 2, and neither is "two and you".
        if has_role(spans[1:], "conjunctions") and (not self.is_graded or len(candidates) > 1):
            return False
        # "Tom has 12 apples" only repeats the question.
        is_restated = any(word.number == candidates[0].value for word in self.question.numbers)
        is_echo = is_restated and any(map(is_question_word, spans[: spans.index(candidates[0])]))
        if is_echo and self.is_graded and candidates[0].value not in self.correct_answers:
            return False
        # "I'm seven" answers "How old are you?", but not a sum or "How many?"
        if self.is_graded or self.question.counted_word is not None:
            return _is_consumed(spans)
        return _is_consumed(spans, "personal")

    def _accepts_choice(self, spans: Sequence[Span], candidate: Span) -> bool:
        index = spans.index(candidate)
        if self.is_graded:
            return _is_consumed(spans) and not (
                candidate.is_guess and _is_conversation(spans, index)
            )
        # In "I need help with my account", "help" is no request.
        spans = [span for span in spans if span.label != "help" or "selectors" not in span.roles]
        return _is_consumed(spans, "personal")


def _is_conversation(spans: Sequence[Span], index: int) -> bool:
    """Return whether the guess at `index` is no answer: "this is silly", "dinosaurs are cool"."""
    earlier, previous = [NO_SPAN, NO_SPAN, *spans[:index]][-2:]
    following = spans[index + 1] if index + 1 < len(spans) else NO_SPAN
    subject = earlier if "equals" in previous.roles else previous
    return (
        has_role(spans, "selectors")
        or "deictics" in subject.roles
        or ("deictics" in following.roles and "subjects" not in following.roles)
        or ("equals" in following.roles and has_label(spans[index:], "function_word"))
        or (previous.label == "help" and previous.clause == spans[index].clause)
    )


def _is_consumed(spans: Sequence[Span], *allowed_labels: str) -> bool:
    """Return whether each span is neutral, allowed, or an admission such as "I'm not sure"."""
    allowed_labels += ("candidate", *NEUTRAL_LABELS, *CORRECTION_LABELS)
    candidate_clauses = {span.clause for span in spans if span.label == "candidate"}
    return all(
        span.label in allowed_labels
        or (
            span.label == "help"
            and (span.clause not in candidate_clauses or _is_admission(previous, span, following))
        )
        for previous, span, following in iterate_neighbors(spans)
    )


def _is_admission(previous: Span, span: Span, following: Span) -> bool:
    """Distinguish "I don't know maybe 43" from "help me with 43" and "I forgot my card"."""
    if is_adversative(previous) or "hedges" in span.roles:
        return True
    starts_guess = following.label != "personal" and has_role([following], *_GUESS_OPENER_ROLES)
    return previous.label != "candidate" and following.clause == span.clause and starts_guess
