"""The stages wired together. The only place that imports Ray."""
