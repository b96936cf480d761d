"""Figures. They are built without pyplot, so no window opens and no global setting changes."""
