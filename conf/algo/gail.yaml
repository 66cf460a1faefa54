# @package _global_
defaults:
  - dac

algo:
  _target_: tail_torch.neural.GAIL
  form: {_target_: tail_torch.neural.losses.positive, _partial_: true}
  absorbing: false
