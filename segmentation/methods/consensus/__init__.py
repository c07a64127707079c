"""The default method: many short searches, and what they agree on."""
