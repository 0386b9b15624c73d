"""`audit`: labels that look wrong, and recordings that are silent, clipped or outlying."""
