"""Defaults that `--help` shows. This imports nothing, so that help starts at once."""

ADAPT_STEPS = 100  # about a minute on two cores
