# @package experiment.panels.three_state_horizon
# The gap against the horizon, on a task modelled on the lower bound's.
defaults:
  - common

figure: rates
title: (b) Three states, m = 100
overrides: env=three_state
axis: env.horizon
curves: [bc, mimic_md, vail, tail, tail_certified, tail_plus]
presets:
  full: {points: [10, 30, 100, 300], iterations: [500]}
  quick: {points: [10, 20, 40], iterations: [100]}
