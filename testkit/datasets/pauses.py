"""Finds the pauses in a recording as the audio service does, with its VAD and endpointer."""

import math
from dataclasses import dataclass
from functools import cache

from cuecard.media.pcm import Samples, encode_pcm16
from cuecard.messages.audio_input import MicrophoneAudio
from cuecard.messages.speech_events import ListeningContext, SpeechStarted
from cuecard_audio.endpointing.endpointer import MIN_ONSET_WINDOWS, MIN_PAUSE_WINDOWS, Endpointer
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.preprocessing.vad import WINDOW_SECONDS, VoiceActivityDetector, load_silero

# A breath or a click after the annotated end can resume the turn, but cannot be cut off.
END_TOLERANCE_SECONDS = 0.1
# A shorter pause is shorter than any endpointing delay, and there are many.
MIN_PAUSE_SECONDS = 0.2

_get_silero = cache(load_silero)


@dataclass
class Pause:
    """A pause in a turn, with the audio that is transcribed at its start."""

    samples: Samples
    start_seconds: float
    seconds: float = math.inf
    """The silence until speech resumes, which is infinite at the end of the turn."""

    @property
    def is_end(self) -> bool:
        return math.isinf(self.seconds)


def find_pauses(samples: Samples, speech_end_seconds: float) -> list[Pause]:
    """Return the inner pauses and then the turn's end, or nothing if no speech is detected."""
    frame = MicrophoneAudio(
        session="s", sequence=0, sample_rate=SAMPLE_RATE, pcm=encode_pcm16(samples), received_at=0
    )
    endpointer, pauses = Endpointer("s", ListeningContext(language="en")), list[Pause]()
    for index, window in enumerate(VoiceActivityDetector(_get_silero()).process_frame(frame), 1):
        events = endpointer.process_window(window)
        is_paused = bool(pauses) and pauses[-1].is_end
        if is_paused and any(isinstance(event, SpeechStarted) for event in events):
            resumed_seconds = (index - MIN_ONSET_WINDOWS) * WINDOW_SECONDS
            if resumed_seconds > speech_end_seconds - END_TOLERANCE_SECONDS:
                break
            pauses[-1].seconds = resumed_seconds - pauses[-1].start_seconds
        elif not is_paused and (request := endpointer.pending_request):
            pauses.append(Pause(request.samples, (index - MIN_PAUSE_WINDOWS) * WINDOW_SECONDS))
    return [pause for pause in pauses if pause.seconds >= MIN_PAUSE_SECONDS]
