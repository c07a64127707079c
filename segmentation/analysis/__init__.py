"""Statistics and findings: segments in, tables out."""
