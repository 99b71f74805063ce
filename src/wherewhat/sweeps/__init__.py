"""Many runs from one file: their plan, workers, records, table and page."""
