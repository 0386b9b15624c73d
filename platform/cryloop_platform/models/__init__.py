"""The trainable models: networks under Lightning, and the classical baselines."""
