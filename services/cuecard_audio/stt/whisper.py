"""Implements STT with Whisper, on a window that is only slightly longer than the speech."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ctranslate2 import DataType, Device, StorageView
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens

from cuecard.media.pcm import Samples
from cuecard_audio.endpointing import end_of_turn_model
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.stt.beam_search import (
    BEAM_SIZE,
    SearchResult,
    SpecialTokens,
    score_phrases,
    search_tokens,
)
from cuecard_audio.stt.decoding_checks import DecodingResult, has_repetition, is_noise, is_truncated
from cuecard_audio.stt.job_queue import JobQueue, TranscriptionJob
from cuecard_audio.stt.model_download import CTRANSLATE2_FILE
from cuecard_audio.stt.onnx_whisper import OnnxWhisper, TokenTree
from cuecard_audio.stt.protocol import (
    EMPTY_TRANSCRIPT,
    NO_HINTS,
    DecodingHints,
    Priority,
    Transcript,
    build_transcript,
    get_final_priority,
)

FULL_WINDOW_SECONDS = 30
# With a shorter window, or less trailing silence, Whisper starts to repeat itself.
MIN_WINDOW_SECONDS = 10
MIN_TRAILING_SILENCE_SECONDS = 3
FRAMES_PER_SECOND = 100
FINAL_PUNCTUATION = (".", "!", "?", ",", "...")
TIMESTAMP_STEP_SECONDS = 0.02
TIMESTAMP_TOLERANCE_SECONDS = 1.5
# A rising tone, whose encoding identifies the model.
PROBE_SAMPLES = np.sin(np.linspace(0, 150, 3 * SAMPLE_RATE) ** 2).astype(np.float32) / 4


class _Encoding(NamedTuple):
    frames: StorageView
    token_tree: TokenTree | None
    """The decoder's cache on ONNX Runtime, or None if CTranslate2 decodes."""


class WhisperSTT:
    """Runs Whisper in this process, one request at a time on a dedicated thread.

    ONNX Runtime does the usual work of a small model on a CPU, and CTranslate2 does the rest.
    """

    def __init__(
        self, model_directory: Path, language: str, thread_count: int, device: str
    ) -> None:
        self._model = WhisperModel(
            str(model_directory), device, compute_type="auto", cpu_threads=thread_count
        )
        self._onnx_model = (
            OnnxWhisper.load(model_directory / CTRANSLATE2_FILE, thread_count)
            if device == "cpu"
            else None
        )
        self._tokenizers: dict[str, Tokenizer] = {}
        self._tokenizer = self._get_tokenizer(language)
        self._suppressed_tokens = list(get_suppressed_tokens(self._tokenizer, [-1]))
        self._job_queue = JobQueue(self._transcribe_blocking)
        encoded = self._encode(PROBE_SAMPLES)
        assert encoded is not None
        self._decode(
            encoded, TranscriptionJob(PROBE_SAMPLES, self._tokenizer)
        )  # Warm up the decoder.
        self.fingerprint = _pool_encoder_output(encoded, PROBE_SAMPLES)
        self.end_of_turn_model = end_of_turn_model.find_model(self.fingerprint)

    async def transcribe(
        self,
        samples: Samples,
        language: str | None = None,
        get_priority: Callable[[], Priority] = get_final_priority,
        hints: DecodingHints = NO_HINTS,
    ) -> Transcript:
        is_supported = language in self._model.supported_languages
        tokenizer = self._get_tokenizer(language) if language and is_supported else self._tokenizer
        return await self._job_queue.run_job(
            TranscriptionJob(samples, tokenizer, get_priority, hints)
        )

    def extract_features(self, samples: Samples) -> end_of_turn_model.Vector | None:
        """Return the input of the end-of-turn model, or None if `samples` are too long."""
        encoded = self._encode(samples)
        return None if encoded is None else _pool_encoder_output(encoded, samples)

    def _encode(self, samples: Samples) -> _Encoding | None:
        """Run the encoder on a short window, or return None if `samples` need the full one."""
        window_seconds = max(
            MIN_WINDOW_SECONDS, math.ceil(len(samples) / SAMPLE_RATE) + MIN_TRAILING_SILENCE_SECONDS
        )
        if window_seconds >= FULL_WINDOW_SECONDS:
            return None
        return self._encode_window(samples, window_seconds)

    def _encode_window(self, samples: Samples, window_seconds: int) -> _Encoding:
        features = self._model.feature_extractor(samples)[:, :-1]
        padding = window_seconds * FRAMES_PER_SECOND - features.shape[1]
        features = np.pad(features, ((0, 0), (0, padding)))
        if self._onnx_model is None:
            return _Encoding(self._model.encode(features), None)
        frames, token_tree = self._onnx_model.encode_features(features)
        return _Encoding(StorageView.from_array(frames), token_tree)

    def _transcribe_blocking(self, job: TranscriptionJob) -> Transcript:
        self._job_queue.check_preemption(job)
        if (encoded := self._encode(job.samples)) is None:
            text = self._decode_full_window(job.samples, job.tokenizer) if job.is_final else ""
            return build_transcript(text)
        self._job_queue.check_preemption(job)
        decoding = self._decode(encoded, job)
        if is_noise(decoding):
            return EMPTY_TRANSCRIPT
        if not job.is_final:
            return build_transcript(decoding.text)
        transcript = self._build_final_transcript(encoded, decoding, job)
        if transcript.text and job.hints.backchannels and encoded.token_tree:
            probability = _predict_backchannel(encoded.token_tree, transcript.text, job)
            return transcript._replace(backchannel_probability=probability)
        return transcript

    def _build_final_transcript(
        self, encoded: _Encoding, decoding: DecodingResult, job: TranscriptionJob
    ) -> Transcript:
        """Decode again if `decoding` repeats or stops early, and score the end of the turn."""
        samples, tokenizer = job.samples, job.tokenizer
        turn_end_probability = self._predict_turn_end(encoded, samples, tokenizer)
        if decoding.is_looping or is_truncated(decoding.text, samples):
            self._job_queue.check_preemption(job)
            # Timestamps keep the decoder aligned, at an eighth of the cost of a full window.
            timestamped = self._decode(encoded, job, with_timestamps=True)
            undecoded_seconds = len(samples) / SAMPLE_RATE - timestamped.end_seconds
            is_misaligned = timestamped.hit_token_limit or (
                timestamped.is_looping and undecoded_seconds < -TIMESTAMP_TOLERANCE_SECONDS
            )
            is_incomplete = undecoded_seconds > TIMESTAMP_TOLERANCE_SECONDS
            if decoding.is_looping if is_misaligned else is_incomplete:
                self._job_queue.check_preemption(job)
                return build_transcript(self._retry_full_window(job), 0, turn_end_probability)
            decoding = decoding if is_misaligned else timestamped
        if turn_end_probability is not None:
            return build_transcript(decoding.text, turn_end_probability=turn_end_probability)
        return build_transcript(
            decoding.text, self._predict_sentence_end(encoded, decoding, tokenizer)
        )

    def _predict_turn_end(
        self, encoded: _Encoding, samples: Samples, tokenizer: Tokenizer
    ) -> float | None:
        if self.end_of_turn_model is None or tokenizer.language_code != end_of_turn_model.LANGUAGE:
            return None
        return self.end_of_turn_model.predict_probability(_pool_encoder_output(encoded, samples))

    def _get_tokenizer(self, language: str) -> Tokenizer:
        if language not in self._tokenizers:
            self._tokenizers[language] = Tokenizer(
                self._model.hf_tokenizer, self._model.model.is_multilingual, "transcribe", language
            )
        return self._tokenizers[language]

    def _decode(
        self, encoded: _Encoding, job: TranscriptionJob, *, with_timestamps: bool = False
    ) -> DecodingResult:
        tokenizer = job.tokenizer
        prompt = (*tokenizer.sot_sequence, *([] if with_timestamps else [tokenizer.no_timestamps]))
        if encoded.token_tree and not with_timestamps:
            result = self._search_on_onnx(encoded.token_tree, prompt, job)
        else:
            result = self._search_on_ctranslate2(encoded.frames, prompt, job)
        return DecodingResult(
            tokenizer.decode(result.tokens),
            [token for token in result.tokens if token < tokenizer.eot],
            result.mean_log_probability,
            result.no_speech_probability,
            hit_token_limit=len(result.tokens) >= job.max_tokens - 1,
            end_seconds=(max(result.tokens, default=0) - tokenizer.timestamp_begin)
            * TIMESTAMP_STEP_SECONDS,
        )

    def _search_on_onnx(
        self, tree: TokenTree, prompt: tuple[int, ...], job: TranscriptionJob
    ) -> SearchResult:
        tokenizer = job.tokenizer
        blank_tokens = [*tokenizer.encode(" "), tokenizer.eot]
        special = SpecialTokens(
            prompt, tokenizer.eot, tokenizer.no_speech, self._suppressed_tokens, blank_tokens
        )
        # A repetition predicts itself, so it would always pass verification.
        draft_text = "" if has_repetition(job.hints.draft_text) else job.hints.draft_text
        draft = tokenizer.encode(f" {draft_text}".rstrip())
        return search_tokens(
            tree,
            special,
            draft,
            job.max_tokens,
            lambda: self._job_queue.check_preemption(job),
            lambda tokens: has_repetition(tokenizer.decode(tokens)),
        )

    def _search_on_ctranslate2(
        self, frames: StorageView, prompt: tuple[int, ...], job: TranscriptionJob
    ) -> SearchResult:
        (result,) = self._model.model.generate(
            frames,
            [list(prompt)],
            beam_size=BEAM_SIZE if job.is_final else 1,
            max_length=2 * job.max_tokens,  # Half of this is generated.
            suppress_tokens=self._suppressed_tokens,
            return_scores=True,
            return_no_speech_prob=True,
        )
        return SearchResult(result.sequences_ids[0], result.scores[0], result.no_speech_prob)

    def _predict_sentence_end(
        self, encoded: _Encoding, decoding: DecodingResult, tokenizer: Tokenizer
    ) -> float:
        if not decoding.text.endswith((".", "?", "!")):
            return 0
        # Only `align` scores given tokens. Their timestamps are unused, so 20 frames are enough.
        (alignment,) = self._model.model.align(
            encoded.frames, tokenizer.sot_sequence, [decoding.tokens], 20, median_filter_width=1
        )
        return float(alignment.text_token_probs[-1])

    def _retry_full_window(self, job: TranscriptionJob) -> str:
        if self._onnx_model is None:
            return self._decode_full_window(job.samples, job.tokenizer)
        # On busy cores, a decoder loop in CTranslate2 would block every session for many seconds.
        encoded = self._encode_window(job.samples, FULL_WINDOW_SECONDS)
        return self._decode(encoded, replace(job, hints=NO_HINTS)).text

    def _decode_full_window(self, samples: Samples, tokenizer: Tokenizer) -> str:
        segments, _ = self._model.transcribe(
            samples,
            language=tokenizer.language_code,
            beam_size=BEAM_SIZE,
            condition_on_previous_text=False,
            temperature=0,  # The five fallback temperatures would take seconds on unclear speech.
        )
        return "".join(segment.text for segment in segments)


def _pool_encoder_output(encoded: _Encoding, samples: Samples) -> end_of_turn_model.Vector:
    view = encoded.frames
    on_cpu = view if view.device == "cpu" else view.to_device(Device.cpu)
    frames = np.asarray(on_cpu.to(DataType.float32))[0]
    return end_of_turn_model.pool_features(
        frames, len(samples) // end_of_turn_model.SAMPLES_PER_FRAME
    )


def _predict_backchannel(tree: TokenTree, text: str, job: TranscriptionJob) -> float:
    """Return the probability of all the hinted backchannels, against that of `text` alone."""
    tokenizer = job.tokenizer
    phrases = [
        text.rstrip("".join(FINAL_PUNCTUATION)),
        *map(str.capitalize, job.hints.backchannels),
    ]
    scores = score_phrases(
        tree,
        (*tokenizer.sot_sequence, tokenizer.no_timestamps),
        [tokenizer.encode(f" {phrase}") for phrase in phrases],
        [tokenizer.eot, *(tokenizer.encode(mark)[0] for mark in FINAL_PUNCTUATION)],
    )
    return 1 - math.exp(scores[0] - np.logaddexp.reduce(scores))
