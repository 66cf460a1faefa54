# @package _global_
env:
  _target_: tail_torch.envs.StandardImitation
  states: 100
  actions: 5
  horizon: 10

demos:
  count: 300
