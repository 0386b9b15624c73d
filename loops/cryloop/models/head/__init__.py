"""The default model. The pool gives a projection and a few metrics; the labels weigh the metrics
and fit a linear head, which then trains again on its own confident guesses."""
