# The light CNN of "Listening Beyond The Labels", taught by the default head.
# The paper's second stage, on the network's own guesses from 0.85, is --set pseudo.method=threshold.
# Our choices, where it is silent: 16, 32 and 64 filters, a dense layer of 64, dropout 0.5, Adam at 3e-4, and
# 20 epochs a stage in batches of 16. Two softmax outputs stand for its one sigmoid, so that more classes work too.
# For unlabelled audio from another corpus, ingest that with --split train.
model: {kind: network, network: light_cnn, features: [mel], input_s: 5, dropout: 0.5}
training: {epochs: 20, batch: 16, rate: 3e-4}
pseudo: {method: default, threshold: 0.85}
search:
  training.rate: [1e-4, 3e-4, 1e-3]
