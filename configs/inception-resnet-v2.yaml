# Inception-ResNetV2 under five dense layers (detection paper).
extends: _detection
model: {checkpoint: inception_resnet_v2.tf_in1k}
