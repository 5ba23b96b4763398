# MLLSC's settings for MIR-FLICKR, with thresholds that adapt to each tag.
# The paper's ResNet-50 was trained on ImageNet-21K, which timm lacks: give such a file with --weights.
method: mllsc
backbone: resnet50.tv_in1k
image_size: 224
tune: full
epochs: 60
batch_size: 32
lr: 1.0e-4
backbone_lr: 1.0e-4
weight_decay: 1.0e-4
backbone_weight_decay: 1.0e-4
