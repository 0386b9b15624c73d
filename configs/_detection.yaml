# What the presets of "A Study of Deep Learning Models for Audio Classification of Infant Crying in a Baby
# Monitoring System" share. Its variants are --set model.features=[mfcc] and --set model.frozen=true.
# Our choices, where it is silent or would leak:
# - Hidden dense layers are 512 wide; convolutions are 3 by 3, with 16, 32, 64 filters.
# - Steps of the first dense layer are scaled down for its very many inputs.
# - Spectrograms are in decibels, scaled to [0, 1]. Their sizes, 129 by 357 and 128 by 157, are the paper's.
# - Pitch moves by one or two semitones, noise lies 10 to 30 dB down, time shifts by up to 20%, and gain by 6 dB.
# - Clips are changed afresh each epoch, after the split. The paper changes them once, before it.
# The paper trains on labels alone, which is --set pseudo.method=none. Here the head teaches a network too.
model: {kind: network, network: backbone, features: [spectrogram], input_s: 5, dropout: 0.5}
training:
  epochs: 100
  patience: 10
  batch: 32
  rate: 1e-3
  schedule: cosine
  final_rate: 1e-6
  weight_decay: 1e-4
  augment: [pitch, white, pink, brown, shift, gain]
  augment_chance: 0.2
pseudo: {method: default}
