# InceptionV3 under five dense layers (detection paper).
extends: _detection
model: {checkpoint: inception_v3.tv_in1k}
