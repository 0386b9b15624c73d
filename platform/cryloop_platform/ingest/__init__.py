"""From what users bring to rows in the store."""
