"""Many models side by side: ordering them, and one table of their scores."""
