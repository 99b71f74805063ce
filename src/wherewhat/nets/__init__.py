"""Layers, and the networks built from a list of them."""
