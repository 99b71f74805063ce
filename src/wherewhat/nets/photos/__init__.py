"""The networks of the method `photos`: a reader of controls, and a conditional autoencoder."""
