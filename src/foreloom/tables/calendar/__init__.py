"""The grid of times that rows lie on: steps, zones, closed days and holidays."""
