"""From rows to the panel that models read: roles, origins and the future table."""
