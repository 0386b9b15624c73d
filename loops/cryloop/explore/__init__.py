"""`explore`: a local page on which to see and hear the clips of training infants."""
