"""Resolves the LLM and the Piper voice to local files, downloading them if necessary."""

import re
from pathlib import Path

from huggingface_hub import list_repo_files

from cuecard.errors import ModelError
from cuecard.inference import model_cache
from cuecard.inference.conversion_process import run_conversion
from cuecard.settings import Settings

VOICES_REPOSITORY = "rhasspy/piper-voices"
CHECKPOINT_FILES = ["*.json", "merges.txt", "model*.safetensors"]
PREFERRED_QUANTIZATIONS = ("q4_0", "q4_k_m", "q8_0")


def fetch_llm(settings: Settings) -> Path:
    """Return the path of the GGUF file for `settings.llm_model`, converting it if necessary."""
    local_path = model_cache.find_local_path(settings.llm_model)
    if local_path and local_path.is_file():
        return local_path
    if local_path and (filenames := [file.name for file in local_path.glob("*.gguf")]):
        return local_path / _select_gguf(filenames)

    def build_model(target: Path) -> None:
        source = local_path or _download_llm(settings.llm_model)
        if source.is_file():
            target.symlink_to(source)
        else:
            run_conversion("cuecard_gateway.llama_cpp.gguf_converter:convert_llama", source, target)

    return model_cache.prepare_model(settings.models_dir, settings.llm_model, build_model)


def fetch_voice(settings: Settings) -> Path:
    """Return the path of the ONNX file for `settings.tts_voice`. Its JSON config is beside it."""
    if local_path := model_cache.find_local_path(settings.tts_voice):
        return local_path
    name = settings.tts_voice

    def build_model(target: Path) -> None:
        name_parts = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", name)
        if name_parts is None:
            raise ModelError("a voice is a file, or is named like en_US-ljspeech-medium")
        directory = "/".join(name_parts.group(2, 1, 3, 4))
        patterns = [f"{directory}/{name}.onnx*"]
        source = model_cache.download_snapshot(VOICES_REPOSITORY, patterns) / directory
        if not all((source / f"{name}{suffix}").exists() for suffix in (".onnx", ".onnx.json")):
            raise ModelError(f"{VOICES_REPOSITORY} has no such voice")
        target.symlink_to(source)

    return model_cache.prepare_model(settings.models_dir, name, build_model) / f"{name}.onnx"


def _download_llm(name: str) -> Path:
    """Download `name`, which is `owner/repository` or `owner/repository/file.gguf`."""
    name_parts = name.split("/", 2)
    repository, files = "/".join(name_parts[:2]), name_parts[2:]
    if not files:
        source = model_cache.download_snapshot(repository, CHECKPOINT_FILES)
        if any(source.glob("*.safetensors")):
            return source
        files = [file for file in list_repo_files(repository) if file.endswith(".gguf")]
    filename = _select_gguf(files)
    path = model_cache.download_snapshot(repository, [filename]) / filename
    if not path.is_file():
        raise ModelError(f"{repository} has no file {filename}")
    return path


def _select_gguf(filenames: list[str]) -> str:
    if len(filenames) == 1:
        return filenames[0]
    for quantization in PREFERRED_QUANTIZATIONS:
        matches = [name for name in filenames if name.lower().endswith(f"{quantization}.gguf")]
        if len(matches) == 1:
            return matches[0]
    if not filenames:
        raise ModelError("it has neither .safetensors nor .gguf files")
    raise ModelError(f"Add one of these files to the model's name: {', '.join(sorted(filenames))}")
