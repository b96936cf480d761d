"""Neural networks: their specs, modules and training. Only a fit or a load imports PyTorch."""
