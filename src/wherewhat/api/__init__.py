"""The public functions that join several packages. The others lie where their work is done."""
