# EfficientNet under five dense layers (detection paper).
# It names no size; we take B0.
extends: _detection
model: {checkpoint: efficientnet_b0.ra_in1k}
