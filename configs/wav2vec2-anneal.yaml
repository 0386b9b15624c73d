# wav2vec 2.0 Base, fine-tuned with annealing (self-supervised paper, table 4).
extends: _ssl
model: {checkpoint: facebook/wav2vec2-base}
training: {schedule: anneal, head_rate_factor: 10, epochs: 11, rate: 1.7e-5, anneal_factor: 0.5}
search:
  training.rate: [1.2e-5, 1.7e-5, 2.2e-5]
  training.weight_decay: [1e-5, 1e-4, 1e-3]
