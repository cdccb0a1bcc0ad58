"""The built-in TTS, which runs a Piper voice on ONNX Runtime."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig
from piper_tts.patch_voice_with_alignment import add_alignment_output

from cuecard.inference.onnx_session import create_onnx_session
from cuecard.messages.avatar import Phoneme
from cuecard_gateway.tts.clause_audio import build_clause_audio, shorten_pauses
from cuecard_gateway.tts.protocol import SynthesizedAudio

# A phoneme is audible this long before Piper's alignment says, in both of the voices measured.
ALIGNMENT_LAG_MS = 45
# Piper would normalize each clause to its own peak, so the volume would jump between clauses.
SYNTHESIS_CONFIG = SynthesisConfig(normalize_audio=False)


class PiperTTS:
    """Synthesizes one clause at a time on a dedicated thread, with phoneme timings."""

    def __init__(self, model_path: Path, thread_count: int) -> None:
        metadata = json.loads(Path(f"{model_path}.json").read_bytes())
        config = PiperConfig.from_dict(metadata)
        graph = onnx.load(model_path)
        with suppress(ValueError):  # The model already outputs phoneme durations, or has none.
            add_alignment_output(graph)
        session = create_onnx_session(graph.SerializeToString(), thread_count)
        self._voice = PiperVoice(session, config)
        self._native_espeak_voice = config.espeak_voice
        language_tag = metadata.get("language", {}).get("code", self._native_espeak_voice)
        self.language = re.split("[-_]", language_tag)[0]
        self._executor = ThreadPoolExecutor(1, "piper")
        self._synthesize_blocking("Warm up.", None)

    async def synthesize(self, clause: str, language: str | None = None) -> SynthesizedAudio:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(
            self._executor, self._synthesize_blocking, clause, language
        )

    def _set_phonemizer_language(self, language: str | None) -> None:
        """Use the phonemization rules of `language`, which improve a foreign voice's accent."""
        config = self._voice.config
        config.espeak_voice = self._native_espeak_voice
        if language and language != self.language:
            config.espeak_voice = language
            try:
                self._voice.phonemize("a")
            except RuntimeError:  # eSpeak does not support the language.
                config.espeak_voice = self._native_espeak_voice

    def _synthesize_blocking(self, clause: str, language: str | None) -> SynthesizedAudio:
        if not re.search(r"\w", clause):
            return SynthesizedAudio()
        self._set_phonemizer_language(language)
        text = clause.strip().replace("[[", "[")  # Piper parses text after "[[" as phonemes.
        if text[-1].isalnum():
            text += ","  # The clause ends in mid-sentence, so keep the pitch from falling.
        samples, phonemes, sample_rate = np.zeros(0, np.float32), [], self._voice.config.sample_rate
        for chunk in self._voice.synthesize(text, SYNTHESIS_CONFIG, include_alignments=True):
            sample_offset = len(samples)
            for alignment in chunk.phoneme_alignments or ():
                time_ms = 1000 * sample_offset / sample_rate - ALIGNMENT_LAG_MS
                phonemes.append(Phoneme(alignment.phoneme, time_ms))
                sample_offset += int(alignment.num_samples)
            samples = np.concatenate([samples, chunk.audio_float_array])
        # A voice that was trained on audiobooks pauses for up to 0.5 s in mid-sentence.
        samples, phonemes = shorten_pauses(samples, sample_rate, phonemes)
        return build_clause_audio(samples, sample_rate, clause, phonemes)
