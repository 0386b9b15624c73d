# The same features, fused through learning: the fusion paper's leading model.
# With GFCC alone beside VGG16, the paper trains for 100 epochs.
extends: fusion-input
model: {network: fusion_learned}
training: {epochs: 80}
