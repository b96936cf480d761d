"""The page of each verb, built from plain values."""
