"""Work on a manifest with known labels: simulation, evaluation and tuning."""
