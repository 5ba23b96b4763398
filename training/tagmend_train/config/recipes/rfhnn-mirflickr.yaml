# RFHNN's settings on MIR-FLICKR, which the paper does not use.
# The paper gives no epochs, batch size or backbone rate; the last two follow ML-GCN, on which it builds.
method: rfhnn
backbone: resnet101.tv_in1k
image_size: 448
tune: full
epochs: 30
batch_size: 32
optimizer: sgd
lr: 0.01
backbone_lr: 0.001
weight_decay: 1.0e-4
backbone_weight_decay: 1.0e-4
