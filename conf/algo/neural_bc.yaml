# @package _global_
defaults:
  - override /policy: mlp

algo:
  _target_: tail_torch.neural.NeuralBC
  policy: ${policy}
  iterations: 2000
  rate: 0.003
