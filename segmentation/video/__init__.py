"""Decoding, and sampling by time."""
