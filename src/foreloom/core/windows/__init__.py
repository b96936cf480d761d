"""How a panel is cut into the scaled windows that learned models read."""
