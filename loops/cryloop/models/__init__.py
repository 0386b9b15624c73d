"""Everything behind the one `Model` protocol."""
