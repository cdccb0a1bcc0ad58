"""Creates the ONNX Runtime sessions of the speech models, which share the CPU with the LLM."""

import onnxruntime


def create_onnx_session(
    model: bytes, thread_count: int, providers: list[str] | None = None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    # Idle threads that spin would take CPU time from the LLM.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=providers)
    session._model_bytes = None  # The session would retain a second copy of the weights.
    return session
