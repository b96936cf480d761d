"""From cells to values: headers, numbers, blanks and times."""
