"""What a lead sees: pictures, the HTML report, and W&B."""
