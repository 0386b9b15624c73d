# WavLM Base+, fine-tuned with linear decay (self-supervised paper, table 6).
extends: _ssl
model: {checkpoint: microsoft/wavlm-base-plus}
training: {schedule: linear, final_rate: 1e-7, epochs: 11, rate: 2.7e-5}
search:
  training.rate: [1.5e-5, 2.1e-5, 2.7e-5]
  training.weight_decay: [1e-5, 1e-4, 1e-3]
