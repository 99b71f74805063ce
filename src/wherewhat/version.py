"""The version, at the bottom of the layers so that any of them can record it."""

__version__ = "0.2.0"
