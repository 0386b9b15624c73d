"""The region level: frames, the classifier that labels them, and `segment`."""
