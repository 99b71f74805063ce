"""The `wherewhat` command. Modules here import torch only inside a command's body."""
