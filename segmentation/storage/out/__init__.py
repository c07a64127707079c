"""What an OUT holds."""
