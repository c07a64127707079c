"""The ways of finding steps. Each folder has one's mathematics, and in `stages` how that is spread over workers."""
