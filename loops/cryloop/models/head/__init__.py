"""The default model: a representation fitted on the pool, a kernel head, and self-training."""
