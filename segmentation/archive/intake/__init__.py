"""Getting each recording's rows, from the cache or by reading it."""
