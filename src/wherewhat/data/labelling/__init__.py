"""Giving pictures their labels, from their paths and from tables."""
