# One convolution and three dense layers, on MFCC, where it did best (detection paper).
extends: _detection
model: {network: cnn1, features: [mfcc]}
