"""Derives the guard on the LLM's output from the scenario's state after a step."""

from cuecard.language.answer_tagger import tag_spans
from cuecard.language.directions import extract_direction_phrases
from cuecard.language.guardrails import Guard
from cuecard.language.locale import get_locale, get_locales_with_fallback
from cuecard.language.number_parser import tokenize_with_numbers
from cuecard.schema.base import ensure_list
from cuecard.schema.scenario import ImprovisedLine, Scenario
from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.engine.exercises import RenderedQuestion
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.engine.templates.evaluator import render_template
from cuecard_prompt.engine.templates.values import to_text

GRADED_VERDICTS = ("right", "wrong", "missed")


def build_guard(step: ScenarioStep, context: ScenarioContext) -> Guard:
    assert step.reply.directive
    question, language, base_guard = step.question, context.language, context.guard
    secrets = [
        render_template(secret, step.build_scope(question)) for secret in context.scenario.secrets
    ]
    verdicts = [] if step.verdict == "refused" else _list_refusal_lines(context.scenario)
    only_numbers = None

    if (question and question.correct_answers) or step.verdict in GRADED_VERDICTS:
        for locale in get_locales_with_fallback(language):
            verdicts += [] if step.verdict == "right" else locale.praise
            verdicts += [] if step.verdict in ("wrong", "missed") else locale.blame
    if question and question.correct_answers:
        kind, choices = question.expectation.kind, question.expectation.choices
        if kind == "yes_no":
            phrases = get_locale(language).phrases
            verdicts += [*phrases["yes"], *phrases["no"], "true", "false"]
        else:
            secrets += map(to_text, question.correct_answers)
            secrets += _extract_revealing_words(question) if kind == "word" else []
            # Mentioning any choice would suggest or eliminate it.
            verdicts += [
                variant for choice, synonyms in choices.items() for variant in (choice, *synonyms)
            ]
        if kind == "number":
            only_numbers = _extract_numbers(question.wordings[0], language)
    elif (
        (answered := step.answered_question)
        and answered.correct_answers
        and answered.expectation.kind == "number"
    ):
        spoken_texts = (
            answered.wordings[0],
            *map(to_text, answered.correct_answers),
            step.reply.directive.instruction,
        )
        only_numbers = _extract_numbers(". ".join(spoken_texts), language)

    # The instruction for a free reply quotes a tool's result, which the LLM should repeat.
    direction = "" if step.reply.is_free_reply else step.reply.directive.instruction
    max_sentences = step.reply.directive.max_sentences or context.scenario.max_sentences
    return base_guard.model_copy(
        update={
            "secrets": secrets,
            "verdicts": verdicts,
            "directions": extract_direction_phrases(direction),
            "only_numbers": only_numbers,
            "no_questions": bool(step.asked_text),
            "max_sentences": get_strictest_limit(base_guard.max_sentences, max_sentences),
            "max_words": get_strictest_limit(base_guard.max_words, context.scenario.max_words),
        }
    )


def _list_refusal_lines(scenario: Scenario) -> list[str]:
    """Return the refusal lines, which the LLM might copy from the history for a valid answer."""
    lines = (refusal.say for stage in scenario.stages for refusal in stage.refuse)
    wordings = (
        ensure_list(line.say if isinstance(line, ImprovisedLine) else line) for line in lines
    )
    return [wording for variants in wordings for wording in variants if "{" not in wording]


def _extract_numbers(text: str, language: str) -> list[str]:
    return [word.text for word in tokenize_with_numbers(text, language) if word.number is not None]


def _extract_revealing_words(question: RenderedQuestion) -> list[str]:
    """Return the words that reveal a longer answer, as "Everest" reveals "Mount Everest"."""
    expectation = question.expectation.model_copy(update={"choices": {}})
    spans = (
        span
        for answer in question.correct_answers
        for span in tag_spans(to_text(answer), expectation)
    )
    return [
        span.words[0] for span in spans if span.label == "unknown_word" and len(span.words[0]) > 3
    ]


def get_strictest_limit(*limits: int | None) -> int | None:
    return min(filter(None, limits), default=None)
