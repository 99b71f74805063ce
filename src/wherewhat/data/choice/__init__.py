"""Which pictures of a source are taken, and which labels each one gets."""
