# cryloop's own cry detector for the monitor: MobileNetV3 on mel bands, quick under ONNX Runtime.
clips: {window_s: 5, hop_s: 1}
model: {kind: network, network: backbone, checkpoint: mobilenetv3_small_100.lamb_in1k, features: [mel], dropout: 0.1}
training:
  epochs: 15
  batch: 32
  rate: 3e-4
  schedule: cosine
  final_rate: 1e-6
  weight_decay: 1e-4
  augment: [pink, shift, gain]
  augment_chance: 0.4
pseudo: {method: none}
