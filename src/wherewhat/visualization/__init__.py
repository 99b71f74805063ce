"""Pictures, plots and HTML templates that the commands and the pages share."""
