"""Keeping steps, their names and their labels the same from run to run."""
