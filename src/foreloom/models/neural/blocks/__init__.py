"""The layers and operations that several networks share."""
