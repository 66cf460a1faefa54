# @package _global_
defaults:
  - override /solver: best_response

algo:
  _target_: tail_torch.algorithms.TAIL
  solver: ${solver}
  iterations: null # The solver's own limit.
  tolerance: null # The solver's own; a duality gap for each step.
  estimator: # With policy=mlp, the one in conf/estimator takes its place.
    _target_: tail_torch.estimators.TransitionAware
