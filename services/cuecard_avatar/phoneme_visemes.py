"""Maps the timed IPA phonemes of a TTS voice to visemes."""

from collections.abc import Sequence

from cuecard.messages.avatar import Phoneme, Viseme, VisemeKeyframe

_PHONEMES_BY_VISEME: dict[Viseme, str] = {
    "sil": "^$.,;:!?…—",
    "PP": "pbmɓɱʙ",
    "FF": "fvʋɸβ",
    "TH": "θð",
    "DD": "tdʈɖɾ",
    "kk": "kgɡqɢxɣχŋcɟçʔ",
    "CH": "ʃʒɕʑʂʐ",
    "SS": "sz",
    "nn": "nlɫɲɳʎɭ",
    "RR": "ɹrɻʁʀɚɝ",
    "aa": "aɑæʌɐhɦ",
    "E": "eɛəɜɘ",
    "I": "iɪjɨᵻ",
    "O": "oɔɒøœɵ",
    "U": "uʊwʉyʏɯɥʍ",
}
_VISEME_BY_PHONEME = {
    symbol: viseme for viseme, symbols in _PHONEMES_BY_VISEME.items() for symbol in symbols
}
# A stress mark or a space starts the next phoneme early. Other marks extend the previous phoneme.
LEADING_MARKS = "ˈˌ "
WEAK_PHONEMES = "əɐᵻhɦ"
WEAK_PHONEME_WEIGHT = 0.6


def build_viseme_keyframes(
    phonemes: Sequence[Phoneme], start_ms: float, duration_ms: float
) -> list[VisemeKeyframe]:
    keyframes: list[VisemeKeyframe] = []
    onset_ms: float | None = None
    for symbol, offset_ms in phonemes:
        if symbol in LEADING_MARKS:
            onset_ms = offset_ms if onset_ms is None else onset_ms
        elif viseme := _VISEME_BY_PHONEME.get(symbol):
            offset_ms, onset_ms = offset_ms if onset_ms is None else onset_ms, None
            weight = WEAK_PHONEME_WEIGHT if symbol in WEAK_PHONEMES else 1
            if offset_ms < duration_ms:
                keyframes.append(
                    VisemeKeyframe(round(start_ms + max(0, offset_ms)), viseme, weight)
                )
    return [*keyframes, VisemeKeyframe(round(start_ms + duration_ms), "sil", 1)]
