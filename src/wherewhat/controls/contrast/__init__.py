"""Which controls tell labelled groups of pictures apart, and whether to trust that."""
