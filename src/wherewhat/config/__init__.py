"""Presets and settings files: reading, checking and writing them."""
