"""Trained models at work: export, predict and the monitor."""
