# An SVM on GFCC and harmonic ratio (fusion paper, table 5).
# The table has a gamma and names no kernel; we take RBF.
extends: _fusion
model:
  kind: svm
  features: [gfcc, harmonic]
  grid: {kernel: [rbf], C: [0.5, 1, 2, 4, 5], gamma: [0.1, 0.25, 0.26, 0.3, 0.5]}
