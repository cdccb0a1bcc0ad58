"""What the peers' servers share. It runs in their environments, so it has no dependency."""

import base64
import json

WIRE_SAMPLE_RATE = 24_000
WHISPER_SAMPLE_RATE = 16_000
WHISPER_MODEL_OPTIONS = {"device": "cpu", "compute_type": "int8"}
WHISPER_DECODING_OPTIONS = {"beam_size": 1, "without_timestamps": True}


def decode_audio_event(message: str | bytes) -> bytes:
    """Return the PCM of an `input_audio_buffer.append` event."""
    return base64.b64decode(json.loads(message)["audio"])


def encode_audio_event(pcm: bytes, response_index: int) -> str:
    return json.dumps(
        {
            "type": "response.output_audio.delta",
            "response_id": str(response_index),
            "delta": base64.b64encode(pcm).decode(),
        }
    )
