"""NF-Net in PyTorch."""
