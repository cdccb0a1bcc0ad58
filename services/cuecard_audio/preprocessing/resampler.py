"""Resamples an audio stream of any sample rate to the 16 kHz that the models expect."""

import av
import numpy as np

from cuecard.media.pcm import Samples

SAMPLE_RATE = 16_000


class Resampler:
    """Resamples a stream with FFmpeg, which buffers 1 ms where soxr would buffer 20 ms."""

    def __init__(self) -> None:
        self._input_rate = SAMPLE_RATE
        self._filter = av.AudioResampler("flt", "mono", SAMPLE_RATE)

    def resample(self, samples: Samples, sample_rate: int) -> Samples:
        if sample_rate != self._input_rate:
            self._input_rate = sample_rate
            self._filter = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        if sample_rate == SAMPLE_RATE or not len(samples):
            return samples
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = sample_rate
        chunks = [output_frame.to_ndarray()[0] for output_frame in self._filter.resample(frame)]
        return np.concatenate([samples[:0], *chunks], dtype=np.float32)
