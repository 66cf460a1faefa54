# @package _global_
env:
  _target_: tail_torch.envs.ResetCliff
  states: 20
  actions: 5
  horizon: 20
  drift: 0.0
  demos: ${demos.count}

demos:
  count: 100
