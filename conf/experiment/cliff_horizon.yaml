# @package experiment.panels.cliff_horizon
# Panel c of the scaling figure of arXiv 2106.10424v2, at sizes of our choice.
defaults:
  - common

figure: scaling
title: (c) Reset Cliff, S = 20, m = 5000
overrides: env=reset_cliff demos.count=5000
axis: env.horizon
curves: [bc, fem_50, gtal, mimic_md, vail, tail, tail_certified, tail_plus, tail_plus_unshared]
presets:
  full: {points: [10, 30, 100, 1000], iterations: [40, 120, 400, 4000], limits: {mimic_md: 100}}
  quick: {points: [10, 20, 40], iterations: [40, 80, 160]}
