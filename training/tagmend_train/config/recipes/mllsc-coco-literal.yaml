# MLLSC on MS-COCO 2014 with the thresholds as printed. Expect most tags to die: this is for reproduction only.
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
options:
  adaptive: false
  tau: 0.55
  tau_prime: 0.6
