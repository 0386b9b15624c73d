"""Audio to vectors, and searching them."""
