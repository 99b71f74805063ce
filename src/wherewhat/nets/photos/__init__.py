"""The networks of the method `photos`: an autoencoder whose first codes are measured."""
