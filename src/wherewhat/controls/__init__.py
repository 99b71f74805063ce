"""What a model's controls mean."""
