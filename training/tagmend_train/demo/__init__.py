"""A quick tour on generated scenes."""
