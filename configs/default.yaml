# The default head on cached Whisper embeddings.
model: {kind: head}
