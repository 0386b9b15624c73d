"""Clips as models see them."""
