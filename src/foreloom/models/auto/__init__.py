"""The default model: an ensemble of the members that suit the data and the time."""
