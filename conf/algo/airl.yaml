# @package _global_
defaults:
  - dac

algo:
  _target_: tail_torch.neural.AIRL
  discriminator: {_target_: tail_torch.neural.discriminators.Shaped, _partial_: true}
