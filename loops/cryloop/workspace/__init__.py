"""A project's folder, and what changes it outside a round."""
