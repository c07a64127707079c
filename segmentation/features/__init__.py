"""Per-frame features: appearance, motion, and ready-made files."""
