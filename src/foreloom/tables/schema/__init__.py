"""How a table was understood, in the form that is saved with a model."""
