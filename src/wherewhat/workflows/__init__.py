"""What the commands and the public Python names call."""
