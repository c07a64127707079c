"""Finding and following hands."""
