# A random forest on flattened spectrograms (detection paper).
# It gives no size; we take 100 trees, and train on unchanged clips.
extends: _detection
model: {kind: forest, grid: {n_estimators: [100]}}
