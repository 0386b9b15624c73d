"""File formats, in and out: audio, tables and annotation files."""
