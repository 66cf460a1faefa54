# @package _global_
defaults:
  - override /solver: best_response

algo:
  _target_: tail_torch.algorithms.VAIL
  solver: ${solver}
  iterations: null # The solver's own limit.
  tolerance: null # The solver's own; a duality gap for each step.
