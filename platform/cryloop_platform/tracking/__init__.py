"""Copies aggregate figures to Weights & Biases.

A command saves a `Run` in an outbox (`run.py`) and starts a process (`delivery.py`) that hands it
to W&B (`worker.py`, `writer.py`). No other process imports W&B, so it can hold nothing up.
"""
