"""What `discover`, `extract`, `predict` and `train` each do with an archive."""
