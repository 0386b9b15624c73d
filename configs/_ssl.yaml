# What the six presets of "Deep Audio Features and Self-Supervised Learning for Early Diagnosis of Neonatal
# Diseases" share. The paper is silent on these, so they are our choices:
# - The convolutions stay frozen, and there is no time masking or layer drop: a cry unit may be two frames long.
# - Pre-emphasis follows resampling to 16 kHz. The paper applies it at 44.1 kHz.
# - Annealing acts when the validation error improves by no more than 0.25% of itself.
# - Validation is 15% of the infants, not of the clips, and the loss weighs classes equally.
# The paper trains on labels alone, which is --set pseudo.method=none. Here the head teaches a network too.
model: {kind: network, network: ssl, features: [waveform], pre_emphasis: 0.97}
training: {batch: 8, weight_decay: 1e-4, keep_best: error}
pseudo: {method: default}
