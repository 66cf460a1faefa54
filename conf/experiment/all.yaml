# Every figure of docs/experiments.md.
defaults:
  - standard_horizon
  - standard_demos
  - cliff_horizon
  - cliff_demos
  - three_state_horizon
  - cliff_episodes
  - drift_episodes
