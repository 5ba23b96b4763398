"""Tag photos with an exported model. This package never imports torch."""
