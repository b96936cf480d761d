"""The figures. Each is described once, and laid out either alone or on a page."""
