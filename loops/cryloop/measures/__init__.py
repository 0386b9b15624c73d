"""`measure`: the acoustic measures that cry research reports."""
