# @package experiment.panels.standard_demos
# Panel b of the scaling figure of arXiv 2106.10424v2, at sizes of our choice.
defaults:
  - common

figure: scaling
title: (b) Standard Imitation, S = 500, H = 10
overrides: env=standard_imitation env.states=500
axis: demos.count
curves: [bc, fem, gtal, mimic_md, vail, tail, tail_certified, tail_plus]
presets:
  full:
    points: [100, 500, 2000, 10000]
    iterations: [2000, 2000, 8000, 8000]
    fit_from: 500 # The rates in m hold once m is at least S.
  quick: {points: [100, 500, 2000], iterations: [100], limits: {mimic_md: 500}}
