# The default model on 11 × 11 patches instead of 16 × 16: twice the speed, at some cost on small objects.
image_size: 154
