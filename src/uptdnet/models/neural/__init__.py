"""The PyTorch sequence models: UPTDNet and the baselines of its paper, on one training loop."""
