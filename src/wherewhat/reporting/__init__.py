"""The report on a model: one HTML page."""
