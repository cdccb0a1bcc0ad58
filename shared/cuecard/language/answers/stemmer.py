"""Reduces a word to its stem, so that its plural and other inflections compare equal."""

import re
from functools import lru_cache

import snowballstemmer

from cuecard.language.locale import get_locale

MIN_STEMMED_LETTERS = 4
MAX_STEMMED_LETTERS = 40
# Snowball's Serbian algorithm also covers Croatian and Bosnian.
_ALGORITHMS = {
    "ar": "arabic", "bs": "serbian", "ca": "catalan", "cs": "czech", "da": "danish",
    "de": "german", "el": "greek", "en": "english", "es": "spanish", "fi": "finnish",
    "fr": "french", "hr": "serbian", "hu": "hungarian", "id": "indonesian", "it": "italian",
    "nl": "dutch", "no": "norwegian", "pl": "polish", "pt": "portuguese", "ro": "romanian",
    "ru": "russian", "sr": "serbian", "sv": "swedish", "tr": "turkish", "uk": "ukrainian",
}  # fmt: skip


def mask_vowels(word: str) -> str:
    """Return a key that is equal for words that differ only in their vowels."""
    return re.sub("[aeiouwy]+", "_", word)


@lru_cache(4096)
def stem_word(word: str, language: str) -> str:
    """Return the stem of the folded `word`, or `word` itself if `language` has no stemmer."""
    word = get_locale(language).irregular_forms.get(word, word)
    if language not in _ALGORITHMS or not MIN_STEMMED_LETTERS <= len(word) <= MAX_STEMMED_LETTERS:
        return word
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer(_ALGORITHMS[language]).stemWord(word))
