"""A table's rows, sorted by series and placed on a calendar."""
