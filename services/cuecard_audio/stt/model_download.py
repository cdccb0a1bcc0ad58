"""Locates, downloads and converts the Whisper model."""

from pathlib import Path

from cuecard.inference import model_cache
from cuecard.inference.conversion_process import run_conversion
from cuecard.settings import Settings

CTRANSLATE2_FILE = "model.bin"
HUB_FILE_PATTERNS = ["*.json", "model*.safetensors", CTRANSLATE2_FILE, "vocabulary.*"]


def fetch_whisper(settings: Settings) -> Path:
    """Return the model's directory in CTranslate2 format, downloading and converting if needed."""
    local_path = model_cache.find_local_path(settings.stt_model)
    if local_path and (local_path / CTRANSLATE2_FILE).exists():
        return local_path

    def build_model(target: Path) -> None:
        source = local_path or model_cache.download_snapshot(settings.stt_model, HUB_FILE_PATTERNS)
        if (source / CTRANSLATE2_FILE).exists():
            target.symlink_to(source)
        else:
            run_conversion("cuecard_audio.stt.whisper_converter:convert_whisper", source, target)

    return model_cache.prepare_model(settings.models_dir, settings.stt_model, build_model)
