"""From photos to tokens: backbones, their caches and the feeds that read them."""
