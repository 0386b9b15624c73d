"""Defaults that `--help` shows. This imports nothing, so that help starts at once."""

ADAPT_STEPS = 100  # about a minute on two cores
AUDIT_COUNT = 20  # suspects that are shown, and queued
# Most cries lie between 250 and 700 Hz, and hyperphonation goes on to 2,000. Praat's range for
# adults ends at 600.
PITCH_FLOOR_HZ = 200.0
PITCH_CEILING_HZ = 2000.0
