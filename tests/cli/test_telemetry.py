"""The libraries that run the models report nothing to their makers."""

from tests.support.commands import run_cli


def test_onnx_runtime_stores_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = run_cli("doctor", data_dir=tmp_path / "data", models_dir=tmp_path / "models")
    assert "cuecard models pull" in result.stdout  # The checks have imported ONNX Runtime.
    assert not list(tmp_path.rglob(".onnxruntime"))
