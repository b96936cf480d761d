"""GOOSE (Hamad and Rashid, 2024) as an Optuna sampler."""
