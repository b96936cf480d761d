"""Files and frames of each format, read as one Arrow table."""
