"""Messages that carry audio frames and input buffer commands between `web` and `audio`."""

from cuecard.messages.base import AudioFrame, SessionMessage


class MicrophoneAudio(AudioFrame):
    """Carries up to 0.5 s of audio from the client's microphone."""

    sender, to, kind = "web", "audio", "microphone_audio"

    received_at: float
    """The Unix time at which the last sample reached `web`."""
    is_quiet: bool = False
    """The level is near that of an empty, quiet room and no turn is open, so VAD is skipped."""
    follows_pause: bool = False
    """The client had stopped sending between turns, so this frame continues no earlier frame."""
    push_to_talk: bool = False
    """Only the client can end a turn; silence does not."""
    interim_interval_seconds: float | None = None
    """If set, speech is always transcribed this often. Each frame has it, to survive a failover."""


class SpeakerAudio(AudioFrame):
    """Carries a copy of the audio just sent to the client, as the echo reference."""

    sender, to, kind = "web", "audio", "speaker_audio"

    plays_at: float
    """The Unix time at which playback would start with no network latency."""
    caption: str = ""
    """The text of the clause that starts in this frame, if any."""
    ending: bool = False
    """The reply is nearly over, so user speech is now an answer and not a backchannel."""


class CommitAudio(SessionMessage):
    """Ends the user's turn at the client's request."""

    sender, to, kind = "web", "audio", "commit_audio"


class NothingToCommit(SessionMessage):
    """Reports that no turn was open when `CommitAudio` arrived."""

    sender, to, kind = "audio", "web", "nothing_to_commit"


class ClearAudio(SessionMessage):
    """Discards the audio since the last turn, at the client's request."""

    sender, to, kind = "web", "audio", "clear_audio"


class StopCommandDetected(SessionMessage):
    """Reports a stop command in any transcript, even an interim one or a probable echo."""

    sender, to, kind = "audio", "web", "stop_command_detected"
