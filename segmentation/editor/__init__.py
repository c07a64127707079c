"""The server of `view`."""
