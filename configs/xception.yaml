# Xception under five dense layers (detection paper).
extends: _detection
model: {checkpoint: legacy_xception.tf_in1k}
