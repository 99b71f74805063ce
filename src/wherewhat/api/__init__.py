"""The public functions. Each checks its arguments, and calls the package that does the work."""
