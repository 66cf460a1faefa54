# @package experiment.panels.standard_horizon
# Panel a of the scaling figure of arXiv 2106.10424v2, at sizes of our choice.
defaults:
  - common

figure: scaling
title: (a) Standard Imitation, S = 100, m = 300
overrides: env=standard_imitation
axis: env.horizon
curves: [bc, fem, gtal, mimic_md, vail, tail, tail_certified, tail_plus]
presets:
  full: {points: [10, 30, 100, 1000], iterations: [500], limits: {mimic_md: 100}}
  quick: {points: [5, 10, 20], iterations: [200]}
