# VGG16 under five dense layers (detection paper).
extends: _detection
model: {checkpoint: vgg16.tv_in1k}
