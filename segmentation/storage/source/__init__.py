"""What a SOURCE holds."""
