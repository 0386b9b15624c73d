# An SVM on VGG16, GFCC and harmonic ratio (fusion paper, table 8).
# The table lists kernels under the name gamma; we take them as kernels.
extends: _fusion
model:
  kind: svm
  grid: {C: [2, 5, 10], kernel: [linear, sigmoid, poly, rbf]}
