# @package _global_
defaults:
  - override /solver: best_response

algo:
  _target_: tail_torch.algorithms.MBTAIL
  solver: ${solver}
  iterations: null # The solver's own limit.
  tolerance: null # The solver's own; a duality gap for each step.
  estimator: # With policy=mlp, the one in conf/estimator takes its place.
    _target_: tail_torch.estimators.TransitionAware
  episodes: 2000
  bonus: 0.1 # b(n) = bonus / n, or theory for the published one.
