"""Fine-tuning a TSM."""
