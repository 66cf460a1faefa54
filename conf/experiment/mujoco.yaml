# @package _global_
# The neural learners on MuJoCo, from 50 transitions of one demonstration. It is not part of `all`.
defaults:
  - common

experiment:
  keep_policies: true
  shared:
    full: seeds=5
    quick: seeds=3 evaluation.episodes=5 evaluation.points=4
  curves:
    neural_tail: {label: Neural TAIL, overrides: algo=neural_tail, steps: 1}
    neural_ail: {label: Neural AIL, overrides: algo=neural_ail, steps: 1}
    neural_mbtail: {label: Neural MB-TAIL, overrides: algo=neural_mbtail, steps: 0.5}
    gail: {label: GAIL, overrides: algo=gail, steps: 1}
    dac: {label: DAC, overrides: algo=dac, steps: 1}
    airl: {label: AIRL, overrides: algo=airl, steps: 1}
    sqil: {label: SQIL, overrides: algo=sqil, steps: 1}
    opt_ail: {label: OPT-AIL, overrides: algo=opt_ail, steps: 1}
    neural_bc: {label: Neural BC, overrides: algo=neural_bc}
  panels:
    mujoco:
      figure: mujoco
      title: Final scores
      overrides: env=gym demos.count=1 demos.stride=20
      axis: env.id
      curves: [neural_tail, neural_ail, neural_mbtail, gail, dac, airl, sqil, opt_ail, neural_bc]
      presets:
        full: {points: [Hopper-v5, HalfCheetah-v5, Walker2d-v5, Ant-v5], steps: 50000}
        quick: {points: [Hopper-v5, HalfCheetah-v5], steps: 4000}

hydra:
  sweep:
    dir: outputs/experiments/mujoco-${experiment.preset}
