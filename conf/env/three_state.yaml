# @package _global_
env:
  _target_: tail_torch.envs.ThreeState
  horizon: 100
  demos: ${demos.count}

demos:
  count: 100
