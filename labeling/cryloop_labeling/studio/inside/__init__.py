"""Runs in Label Studio's own environment, where cryloop cannot be imported."""
