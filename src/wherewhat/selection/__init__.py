"""Choosing among models: measuring them alike, and ordering them behind guards."""
