# @package experiment.panels.cliff_episodes
# Unknown transitions, as in arXiv 2306.06563.
defaults:
  - common

figure: episodes
title: (a) Reset Cliff, m = 100
overrides: env=reset_cliff
axis: algo.episodes
curves: [bc_level, fem_level, gtal_level, oal_mixture, oal, mbtail, mbtail_theory, mbtail_plus,
  mbtail_plus_unshared]
presets:
  full: {points: [100, 200, 500, 1000, 2000]}
  quick: {points: [100, 200, 500]}
