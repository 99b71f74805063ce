"""Editing pictures: locating the subject, projecting it, rendering the change, in batches."""
