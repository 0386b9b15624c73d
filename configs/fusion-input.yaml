# VGG16, GFCC and harmonic ratio, joined at the input of a dense network (fusion paper).
extends: _fusion
model: {kind: network, network: fusion_input}
training: {epochs: 120}
search:
  training.rate: [1e-4, 1e-3, 2e-3]
  training.weight_decay: [0, 1e-4, 1e-3]
