"""Ready-made features."""
