# @package experiment.panels.drift_episodes
# The same with a safe action for each step, so that sharing steps cannot help.
defaults:
  - common

figure: episodes
title: (b) Reset Cliff with drift 1, m = 100
overrides: env=reset_cliff env.drift=1
axis: algo.episodes
curves: [bc_level, fem_level, gtal_level, oal_mixture, oal, mbtail, mbtail_theory, mbtail_plus]
presets:
  full: {points: [100, 200, 500, 1000, 2000]}
  quick: {points: [100, 200, 500]}
