"""The one training loop: steps, averaging, checkpoints, and several processes."""
