"""Data and learning: settings, the store, audio, encoders, models and scores."""
