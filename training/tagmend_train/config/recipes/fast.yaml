# DINOv2-small on 11 × 11 patches, taught by the default model: far quicker to serve, at some cost on small objects.
backbone: vit_small_patch14_dinov2.lvd142m
image_size: 154
