"""The explorer: a local page with a slider for each code."""
