settings:
  method: mend
  options:
    folds: 2
    names: true
    hidden: 4
    margin: 1.0
    relabel: true
  backbone: test_convnext
  weights: random
  image_size: 48
  tune: head
  epochs: 5
  noise: null
  seed: 0
  holdout: 0.1
  patches: 96
  batch_size: null
  global_batch: null
  accumulate: 1
  optimizer: adamw
  lr: 0.004
  weight_decay: null
  backbone_lr: null
  backbone_weight_decay: 0.01
  mixed_precision: fp32
  compile: null
  target_precision: null
  max_unreadable: 0.05
  cache_gb: 100.0
  checkpoint_minutes: 10.0
  threads: null
  trackers: null
data:
  images: 40
  image_contents: 6904e8e71dd4533a
  tags: 59cfa1eb2094fb1d
  descriptions: 44136fa355b3678a
  labels: eac7a1711bc26dc2
  groups: null
  corrections: null
resources:
  arithmetic: fp32
  cached_patches: 1
  backbone_weights: 5750b5b4ef0f5d9f
  readable_images: 40
  cached:
    global_batch: 8
    lr: 0.004
    weight_decay: 14.142135623730951
    backbone_lr: 1.0e-05
