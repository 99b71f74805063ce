"""The result of `contrast`, in words, as JSON and as a page."""
