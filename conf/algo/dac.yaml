# @package _global_
defaults:
  - neural_ail

algo:
  _target_: tail_torch.neural.DAC
  loss: {_target_: tail_torch.neural.losses.logistic, _partial_: true}
  form: {_target_: tail_torch.neural.losses.logit, _partial_: true}
