# @package _global_
defaults:
  - override /policy: smooth

algo:
  _target_: tail_torch.neural.NeuralBC
  policy: ${policy}
  iterations: 2000
  rate: 0.003
  jitter: 0.1
