# wav2vec 2.0 Base, fine-tuned with linear decay (self-supervised paper, table 6).
extends: _ssl
model: {checkpoint: facebook/wav2vec2-base}
training: {schedule: linear, final_rate: 1e-7, epochs: 12, rate: 2e-5}
search:
  training.rate: [1e-5, 2e-5, 3e-5]
  training.weight_decay: [1e-5, 1e-4, 1e-3]
