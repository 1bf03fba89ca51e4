"""The PyTorch sequence models: UPTDNet and the baselines of its paper, on one training loop."""

from uptdnet.errors import require_extra

require_extra("paper", "A neural network", "torch", "scipy")
