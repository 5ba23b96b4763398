"""Data sets in the folder layouts of their publishers, one module each."""
