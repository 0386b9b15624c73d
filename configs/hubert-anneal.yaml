# HuBERT Base, fine-tuned with annealing (self-supervised paper, table 4).
extends: _ssl
model: {checkpoint: facebook/hubert-base-ls960}
training: {schedule: anneal, head_rate_factor: 10, epochs: 11, rate: 3.6e-5, anneal_factor: 0.75}
search:
  training.rate: [2e-5, 3e-5, 3.6e-5]
  training.weight_decay: [1e-5, 1e-4, 1e-3]
