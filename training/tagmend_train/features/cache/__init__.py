"""Per-image arrays on disk, computed once and memory-mapped: backbone features and decoded pixels."""
