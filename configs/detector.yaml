# cryloop's own cry detector for the monitor: MobileNetV3's early stages on mel bands, quick under ONNX Runtime.
clips: {window_s: 5, hop_s: 1}
model: {kind: network, network: textures, checkpoint: mobilenetv3_small_100.lamb_in1k, features: [mel], dropout: 0.5}
training:
  epochs: 12
  batch: 32
  rate: 1e-4
  head_rate_factor: 3
  schedule: cosine
  final_rate: 1e-6
  weight_decay: 1e-4
  refit_on_all: true
  augment: [shift, onset]
  augment_chance: 0.4
pseudo: {method: none}
