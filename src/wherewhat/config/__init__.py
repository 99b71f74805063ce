"""A run's settings: their schema, the presets, and reading and writing them as TOML."""
