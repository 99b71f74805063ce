"""The VAE baselines' encoder and decoder."""
