# @package _global_
defaults:
  - neural_ail

algo:
  _target_: tail_torch.neural.OPTAIL
  loss: {_target_: tail_torch.neural.losses.mean_difference, _partial_: true}
  form: {_target_: tail_torch.neural.losses.logit, _partial_: true}
  optimism: 0.0 # As in its authors' scripts.
