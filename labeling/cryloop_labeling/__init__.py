"""People: Label Studio, the simulated annotator, and how answers become labels."""
