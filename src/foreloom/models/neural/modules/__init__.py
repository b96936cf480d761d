"""The networks as plain PyTorch modules, each of which maps a batch of windows to (B, H, outputs)."""
