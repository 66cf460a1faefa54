# @package _global_
defaults:
  - neural_ail

algo:
  _target_: tail_torch.neural.SQIL
  discriminator: {_target_: tail_torch.neural.discriminators.Labels, _partial_: true}
  loss: null
  form: {_target_: tail_torch.neural.losses.indicator, _partial_: true}
  absorbing: false
  expert_share: 0.5
