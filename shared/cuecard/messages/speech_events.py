"""`audio` sends these speech events to `gateway`. One turn can start and pause many times."""

from cuecard.ids import Id
from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.messages.base import AudioFrame, Payload, SessionMessage


class Utterance(Payload):
    """Holds what the user said or typed in one turn."""

    text: str
    garbled: bool = False
    """Part of the audio was lost, so there is no text and the agent should ask again."""


class SpeechTiming(Payload):
    """Holds the latency measurements of one pause in speech."""

    voiced_at: float
    """The Unix time, on `web`'s clock, at which the last voiced sample reached `web`."""
    pause_seconds: float
    """The time from `voiced_at` to the start of transcription."""
    transcription_seconds: float


class ListeningContext(Payload):
    """Holds the language and the kind of answer that STT and endpointing should expect."""

    language: str
    expectation: AnswerExpectation | None = None


class SetListeningContext(SessionMessage):
    """Sets the listening context for all later speech."""

    sender, to, kind = "gateway", "audio", "set_listening_context"

    listening: ListeningContext


class AudioWorkerStarted(SessionMessage):
    """Reports a new audio worker. A turn that the previous worker left open will never end."""

    sender, to, kind = "audio", "gateway", "audio_worker_started"


class SpeechStarted(SessionMessage):
    """Reports that speech has begun, or has resumed before its turn was finalized."""

    sender, to, kind = "audio", "gateway", "speech_started"

    turn: Id


class SpeechAudio(AudioFrame):
    """Streams a turn's echo-canceled audio for a hosted backend. `sequence` restarts each turn."""

    sender, to, kind = "audio", "gateway", "speech_audio"

    turn: Id


class SpeechSustained(SessionMessage):
    """Reports that speech has lasted too long to be a cough, a backchannel or an echo."""

    sender, to, kind = "audio", "gateway", "speech_sustained"

    turn: Id


class InterimTranscript(SessionMessage):
    """Carries an approximate transcript so far, to prefill the LLM while the user speaks."""

    sender, to, kind = "audio", "gateway", "interim_transcript"

    turn: Id
    text: str


class SpeechPaused(SessionMessage):
    """Reports a pause, which may be only a hesitation, with the turn's full transcript so far."""

    sender, to, kind = "audio", "gateway", "speech_paused"

    turn: Id
    utterance: Utterance
    timing: SpeechTiming


class SpeechEnded(SessionMessage):
    """Reports that the endpointing delay has elapsed, so the turn is probably complete."""

    sender, to, kind = "audio", "gateway", "speech_ended"

    turn: Id
    utterance: Utterance | None
    """The turn's utterance, or None if the audio contained no words."""
    timing: SpeechTiming | None = None
    decided_at: float = 0
    """The Unix time of the endpointing decision."""


class SpeechFinalized(SessionMessage):
    """Reports that no speech followed `SpeechEnded`. Any later speech is a new turn."""

    sender, to, kind = "audio", "gateway", "speech_finalized"

    turn: Id
