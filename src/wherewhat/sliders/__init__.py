"""The page with a slider for each code, which the explorer serves and `export` writes."""
