"""Diagnoses, figures and the page. Figures are built without pyplot, so no window opens and no setting changes."""
