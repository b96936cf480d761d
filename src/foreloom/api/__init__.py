"""The public verbs and what they return: frames in, frames out."""
