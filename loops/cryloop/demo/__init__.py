"""The whole loop on synthetic cries."""
