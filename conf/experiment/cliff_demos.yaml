# @package experiment.panels.cliff_demos
# The gap against the number of demonstrations. The cliff is made hard for each m anew.
defaults:
  - common

figure: rates
title: (a) Reset Cliff, S = 20, H = 20
overrides: env=reset_cliff
axis: demos.count
curves: [bc, fem, gtal, mimic_md, vail, tail, tail_certified, tail_plus, tail_plus_unshared]
presets:
  full: {points: [100, 300, 1000, 3000, 10000], iterations: [500]}
  quick: {points: [100, 300, 1000], iterations: [100]}
