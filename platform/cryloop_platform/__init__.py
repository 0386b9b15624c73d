"""Data and learning: settings, the store, audio, encoders, models and scores."""

import os

# Before anything loads it: ONNX Runtime reports to its makers as it starts, sooner than its own
# switch can be called.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
