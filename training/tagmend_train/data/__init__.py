"""Label files, data set layouts, splits and noise. Nothing here imports torch."""
