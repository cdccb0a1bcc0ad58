"""Code that every service shares: messages, bus, store, settings and the runtime."""

import os

# By default ONNX Runtime stores a device id and sends usage events to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
