"""`dials`: an autoencoder whose codes are angles."""
