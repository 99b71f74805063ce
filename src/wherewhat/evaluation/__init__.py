"""Measuring a model or its codes: which scores apply, running them, and their results."""
