"""What is done with a published result."""
