"""The compiled loops of the empirical decompositions, and how they are compiled."""
