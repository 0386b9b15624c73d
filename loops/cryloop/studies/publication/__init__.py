"""What `evaluate` leaves for a paper: tables, figures, a methods paragraph and one page."""
