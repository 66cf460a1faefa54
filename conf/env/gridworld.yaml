# @package _global_
env:
  _target_: tail_torch.envs.Gridworld
  size: 15
  horizon: null # 4 × size
  slip: 0.2
  hazards: 0.03

demos:
  count: 10
