"""The round: pull, settle, train, self-train, evaluate, select, queue, record."""
