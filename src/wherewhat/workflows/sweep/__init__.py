"""The parts of `sweep`: its file, its runs and their records, its workers, and its table."""
