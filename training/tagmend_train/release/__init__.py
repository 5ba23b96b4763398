"""From the best checkpoint to a bundle and its report."""
