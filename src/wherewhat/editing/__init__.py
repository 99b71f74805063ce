"""Changing pictures and codes: names, projection, transfer and alignment."""
