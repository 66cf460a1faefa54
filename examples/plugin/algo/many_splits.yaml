# @package _global_
defaults:
  - tail

algo:
  estimator:
    _target_: many_splits.ManySplits
    splits: 8
