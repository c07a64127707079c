"""Steps from a few labelled recordings."""
