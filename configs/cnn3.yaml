# Three convolutions and five dense layers, on spectrograms (detection paper).
extends: _detection
model: {network: cnn3}
