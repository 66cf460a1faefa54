# @package _global_
defaults:
  - neural_ail

algo:
  _target_: tail_torch.neural.NeuralTAIL
  rollout_share: 0.02 # Of `steps`, for the clone's roll-outs.
