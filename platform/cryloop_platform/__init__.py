"""Data and learning: settings, the store, audio, encoders, models and scores."""

import os

# Before anything loads it: ONNX Runtime reports to its makers as it starts, sooner than its own
# switch can be called.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Given a checkpoint with only a .bin file, transformers would ask a web service to convert it.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
