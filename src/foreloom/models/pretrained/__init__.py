"""Models that were trained elsewhere, and the download of their weights."""
