"""What the networks share: their device and precision, and their layers."""
