"""Plain PyTorch modules: a batch of windows in, (B, H, outputs) out."""
