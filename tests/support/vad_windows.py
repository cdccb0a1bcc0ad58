"""Feeds audio to the real VAD and echo canceller, faster than real time."""

import numpy as np

from cuecard.media.pcm import encode_pcm16
from cuecard.messages.audio_input import MicrophoneAudio, SpeakerAudio
from cuecard_audio.preprocessing.vad import VoiceActivityDetector, load_silero


def detect_vad_windows(near_end, sample_rate, far_end=None):
    detector, frame_size = VoiceActivityDetector(load_silero()), sample_rate // 50
    for offset in range(0, len(near_end), frame_size):
        frame = {"session": "s", "sequence": offset // frame_size, "sample_rate": sample_rate}
        if far_end is not None and np.any(far_end[offset : offset + frame_size]):
            pcm = encode_pcm16(far_end[offset : offset + frame_size])
            detector.echo_reference.append_audio(
                SpeakerAudio(**frame, pcm=pcm, plays_at=offset / sample_rate)
            )
        pcm = encode_pcm16(near_end[offset : offset + frame_size])
        yield from detector.process_frame(
            MicrophoneAudio(**frame, pcm=pcm, received_at=(offset + frame_size) / sample_rate)
        )
