# @package _global_
env:
  _target_: tail_torch.envs.Garnet
  states: 100
  actions: 4
  horizon: 30
  successors: 4

demos:
  count: 10
