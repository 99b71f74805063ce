"""A run from its settings to its report. Start reading at run.py, then loop.py."""
