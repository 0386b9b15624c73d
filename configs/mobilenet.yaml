# MobileNet under five dense layers (detection paper).
# It names no version; we take the first. mobilenetv3_small_100.lamb_in1k works too.
extends: _detection
model: {checkpoint: mobilenetv1_100.ra4_e3600_r224_in1k}
