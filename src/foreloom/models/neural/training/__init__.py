"""The one training loop. Only `settings` and `schedule` can be imported without PyTorch."""
