"""Training: one loop, one loss and one checkpoint layout for every backbone."""
