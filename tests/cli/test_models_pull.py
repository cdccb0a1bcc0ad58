"""Pulls converted models by name, through the real hub client and a fake hub server."""

import asyncio
import hashlib
from pathlib import Path

import pytest
from fastapi import FastAPI, Response

from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http
from cuecard_prompt.understanding.embedder import MODEL_FILE, TOKENIZER_FILE
from cuecard_vision.model_download import DETECTOR_FILE, SFACE
from tests.support.commands import parse_json_lines, run_cli

COMMIT_HASH = "c" * 40
VOICE_PATH = "en/en_US/test/low/en_US-test-low.onnx"
REPOSITORIES = {
    "opencv/face_recognition_sface": [*SFACE.files, "README.md"],
    "opencv/face_detection_yunet": [DETECTOR_FILE],
    "Xenova/all-MiniLM-L6-v2": [MODEL_FILE, "onnx/model.onnx", TOKENIZER_FILE],
    "maker/ct2": ["config.json", "model.bin", "tokenizer.json", "vocabulary.txt"],
    "maker/gguf": ["README.md", "m-f16.gguf", "m-Q4_K_M.gguf"],
    "rhasspy/piper-voices": [VOICE_PATH, f"{VOICE_PATH}.json"],
}


@pytest.fixture
async def hub():
    """Serve files whose content is their name. Those in `hub.state.broken` return HTTP 403."""
    app = FastAPI()
    app.state.broken, app.state.request_count = set(), 0

    @app.get("/api/models/{owner}/{name}/tree/{revision}")
    def list_files(owner: str, name: str):
        files = REPOSITORIES[f"{owner}/{name}"]
        return [
            {"type": "file", "path": file, "size": len(file), "oid": compute_digest(file)}
            for file in files
        ]

    @app.get("/api/models/{owner}/{name}{rest:path}")
    def get_model_info(owner: str, name: str):
        app.state.request_count += 1
        siblings = [{"rfilename": file} for file in REPOSITORIES[f"{owner}/{name}"]]
        return {"id": f"{owner}/{name}", "sha": COMMIT_HASH, "siblings": siblings}

    @app.api_route("/{owner}/{name}/resolve/{revision}/{file:path}", methods=["GET", "HEAD"])
    def download_file(file: str):
        status = 403 if file in app.state.broken else 200
        return Response(file, status, {"ETag": compute_digest(file), "X-Repo-Commit": COMMIT_HASH})

    with open_listener("127.0.0.1", 0) as listener:
        app.state.url = get_listener_url(listener)
        async with serve_http(app, listener):
            yield app


def compute_digest(text):
    return hashlib.sha1(text.encode()).hexdigest()


@pytest.fixture
def pull_models(hub, tmp_path):
    return lambda llm, *options: asyncio.to_thread(
        run_cli,
        *("models", "pull", "--json", *options),
        env={
            "HF_ENDPOINT": hub.state.url,
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_ETAG_TIMEOUT": "1500000000",  # Mirrors ask for this; httpx2 2.19 overflows.
        },
        models_dir=tmp_path / "models",
        stt_model="maker/ct2",
        tts_voice="en_US-test-low",
        llm_model=llm,
    )


@pytest.mark.parametrize(
    ("name", "file"), [("maker/gguf", "m-Q4_K_M.gguf"), ("maker/gguf/m-f16.gguf", "m-f16.gguf")]
)
async def test_converted_models_are_used_unchanged_and_downloaded_once(
    hub, pull_models, tmp_path, name, file
):
    stt, voice, llm, embedding, faces = (
        Path(line["path"]) for line in parse_json_lines(await pull_models(name))
    )
    assert [path.read_text() for path in embedding.rglob("*.onnx")] == [MODEL_FILE]
    assert sorted(file.read_text() for file in faces.iterdir()) == [DETECTOR_FILE, *SFACE.files]
    assert [path.read_text() for path in (stt / "model.bin", voice, llm)] == [
        "model.bin",
        VOICE_PATH,
        file,
    ]
    request_count = hub.state.request_count
    parse_json_lines(await pull_models(name, "--link-llm", tmp_path / "link"))
    assert hub.state.request_count == request_count
    assert (tmp_path / "link").read_text() == file


async def test_the_other_models_are_pulled_without_a_face_model(hub, pull_models):
    hub.state.broken = set(SFACE.files)
    result = await pull_models("maker/gguf")
    assert [line["role"] for line in parse_json_lines(result)] == ["stt", "tts", "llm", "embedding"]
    assert result.stderr.count("Faces will not be recognised") == 1


async def test_an_interrupted_download_completes_on_the_next_pull(hub, pull_models):
    hub.state.broken = {"tokenizer.json"}
    assert "Cannot get the model 'maker/ct2'" in (await pull_models("maker/gguf")).stderr
    hub.state.broken = set()
    stt = Path(parse_json_lines(await pull_models("maker/gguf"))[0]["path"])
    assert sorted(file.name for file in stt.iterdir()) == REPOSITORIES["maker/ct2"]
