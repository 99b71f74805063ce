"""One reader for each way that pictures lie on disk or in memory."""
