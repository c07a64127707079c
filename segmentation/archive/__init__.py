"""The incremental run: what changed, guards, stable labels, publishing."""
