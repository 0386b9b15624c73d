# ResNet50 under five dense layers (detection paper).
# Its leading model.
extends: _detection
model: {checkpoint: resnet50.a1_in1k}
