"""Inference with a YOLO11 classifier that was trained on enrolled users."""

import numpy as np
import onnxruntime

from cuecard_vision.faces.types import Image

MIN_CONFIDENCE = 0.6


class FaceClassifier:
    """Runs the classifier with ONNX Runtime, so it needs no PyTorch."""

    def __init__(self, onnx: bytes, classes: list[str]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(onnx, options)
        self.classes = classes

    def classify_face(self, crop: Image) -> str | None:
        """Return the most probable user. This is closed-set, so an unknown face may get one too."""
        pixels = crop[None, :, :, ::-1].transpose(0, 3, 1, 2).astype(np.float32) / 255
        probabilities = self._session.run(None, {"images": pixels})[0][0]
        return (
            self.classes[probabilities.argmax()] if probabilities.max() >= MIN_CONFIDENCE else None
        )
