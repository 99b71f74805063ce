"""The six VAE baselines."""
