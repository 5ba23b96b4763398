"""Finding wrong labels, reviewing them, and measuring a model on a reviewed sample."""
