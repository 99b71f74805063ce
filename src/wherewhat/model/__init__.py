"""A trained or wrapped model, and its file."""
