"""The region level's model: frames, and the classifier that labels them."""
