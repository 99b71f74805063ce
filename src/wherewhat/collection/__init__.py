"""The user's own pictures as a model sees them: what `browse` finds, and its page."""
