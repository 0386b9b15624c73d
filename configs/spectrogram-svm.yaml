# A linear SVM on flattened spectrograms (detection paper).
# It gives no C; we take scikit-learn's, and train on unchanged clips.
extends: _detection
model: {kind: svm, grid: {kernel: [linear], C: [1]}}
