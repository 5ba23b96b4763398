"""Every label format, read into a LabelTable. `source.read_labels` is the way in."""
