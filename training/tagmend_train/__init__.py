"""Training on labels with missing and wrong tags."""
