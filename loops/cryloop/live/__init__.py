"""`cryloop run`: the loop that follows the annotators."""
