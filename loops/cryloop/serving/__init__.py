"""Trained models at work: export, predict and segment."""
