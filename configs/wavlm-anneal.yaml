# WavLM Base+, fine-tuned with annealing (self-supervised paper, table 4).
extends: _ssl
model: {checkpoint: microsoft/wavlm-base-plus}
training: {schedule: anneal, head_rate_factor: 10, epochs: 12, rate: 1.9e-5, anneal_factor: 0.85}
search:
  training.rate: [5e-6, 1.2e-5, 1.9e-5]
  training.weight_decay: [1e-5, 1e-4, 1e-3]
