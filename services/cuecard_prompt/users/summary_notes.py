"""Builds a user's summary from their quoted statements and the LLM's notes on the rest."""

from collections.abc import Iterable

from cuecard.language.self_statements import StatementPriority, get_statement_priority
from cuecard.language.tokenizer import split_sentences
from cuecard_prompt.context.token_estimator import count_tokens

QUOTE_PREFIX = "The user said: "
MAX_QUOTE_CHARACTERS = 300


def extract_quotes(texts: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return a note for each statement about the speaker, and the remaining sentences.

    A small model's paraphrase drops dates and turns an allergy into a topic, so code quotes these.
    """
    quotes, remaining_sentences = [], []
    for sentence in (part for text in texts for part in split_sentences(" ".join(text.split()))):
        if len(sentence) <= MAX_QUOTE_CHARACTERS and get_statement_priority(sentence):
            quotes.append(f'{QUOTE_PREFIX}"{sentence.replace('"', "'")}"')
        else:
            remaining_sentences.append(sentence)
    return quotes, remaining_sentences


def merge_notes(summary: str, new_notes: Iterable[str], max_tokens: int) -> str:
    """Add `new_notes`, then drop whole notes to fit: lowest priority first, then oldest.

    A summary is never summarised again, because errors would accumulate.
    """
    all_notes = [note for note in (*summary.splitlines(), *new_notes) if note]
    newest_first = list(dict.fromkeys(reversed(all_notes)))
    retained_notes = set()
    for note in sorted(newest_first, key=_get_note_priority, reverse=True):
        if (token_count := count_tokens(note)) <= max_tokens:
            retained_notes.add(note)
            max_tokens -= token_count
    return "\n".join(note for note in reversed(newest_first) if note in retained_notes)


def _get_note_priority(note: str) -> StatementPriority:
    if not note.startswith(QUOTE_PREFIX):
        return StatementPriority.NONE
    return get_statement_priority(note.removeprefix(QUOTE_PREFIX))
