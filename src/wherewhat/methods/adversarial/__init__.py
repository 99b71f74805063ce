"""What the GANs and `dials` share: a generator from a layer list, and a discriminator."""
