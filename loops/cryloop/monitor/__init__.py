"""The live cry monitor."""
