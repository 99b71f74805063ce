"""Pictures from any source, imported once into a memory-mapped cache."""
