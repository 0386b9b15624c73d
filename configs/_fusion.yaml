# What the presets of "Infant Cry Signal Diagnostic System Using Deep Learning and Fused Features" share.
# Any of vgg16, gfcc and harmonic can be combined with --set model.features=[...]. Our choices, where it is silent:
# - The four harmonic-ratio values are the mean, median, upper quartile and deviation over a clip's frames.
# - VGG16 sees a grey spectrogram of the whole clip, in decibels, at 224 by 224; we take its second dense layer.
# - Networks use batches of 32 and no dropout, and keep the epoch with the least validation loss.
# The paper trains on labels alone, which is --set pseudo.method=none. Here the head teaches a network too.
model: {features: [vgg16, gfcc, harmonic], dropout: 0}
training: {rate: 1e-3, weight_decay: 0}
pseudo: {method: default}
