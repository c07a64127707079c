"""Taking corrections up: at once for the recordings that are open, and by a run for the whole archive."""
