"""The GANs: ps-sc, infogan, and a plain one."""
