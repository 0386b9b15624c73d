# DenseNet under five dense layers (detection paper).
# It names no depth; we take 121.
extends: _detection
model: {checkpoint: densenet121.ra_in1k}
