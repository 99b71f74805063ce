"""Making controls usable: naming, teaching and aligning them, and contrasting groups."""
