"""What the player shows: a video's frames, or a feature file's signals."""
