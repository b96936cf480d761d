"""Which columns hold the time, and the instants that their cells stand for."""
