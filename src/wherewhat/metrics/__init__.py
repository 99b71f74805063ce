"""A metric a file. Each works on any model, through `wherewhat.protocols` alone."""
