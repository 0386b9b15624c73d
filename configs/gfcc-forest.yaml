# A random forest on GFCC and harmonic ratio (fusion paper, table 6).
extends: _fusion
model:
  kind: forest
  features: [gfcc, harmonic]
  grid:
    n_estimators: [50, 60, 80, 90]
    max_depth: [70, 80, 90, 100, 120]
    min_samples_split: [2, 5]
    min_samples_leaf: [1, 2]
