"""Fitting networks, SVMs and forests."""
