# @package experiment.panels.cliff_demos
# The gap against the number of demonstrations. The cliff is made hard for each m anew.
defaults:
  - common

figure: rates
title: (a) Reset Cliff, S = 20, H = 20
overrides: env=reset_cliff
axis: demos.count
curves: [bc, mimic_md, tail_500, tail_certified, tail_5m, tail_plus, tail_plus_unshared]
presets:
  full: {points: [100, 300, 1000, 3000, 10000], iterations: [500, 1500, 5000, 15000, 50000]}
  quick: {points: [100, 200, 400], iterations: [500, 1000, 2000]}
