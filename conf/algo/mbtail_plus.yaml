# @package _global_
defaults:
  - override /solver: regret_matching

algo:
  _target_: tail_torch.algorithms.MBTAILPlus
  solver: ${solver}
  iterations: null # The solver's own limit.
  tolerance: null # The solver's own; a duality gap for each step.
  share_steps: auto # or false
  clues:
    [near_steps, far_steps, all_steps, other_states, neighbours, against_clone, against_chance, destination]
  columns: auto # true fits to a task's features even where the table predicts well; false ignores them.
  margin: 5.0 # Standard errors by which the estimate must differ from the starting policy to overrule it.
  episodes: 2000
  bonus: 0.1
  replans: 40
  guided: true
