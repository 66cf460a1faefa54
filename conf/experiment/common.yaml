# @package _global_
# What all experiments share. tail_torch/report/plan.py explains each key.
experiment:
  preset: full # or quick
  only: [] # Such as [bc,tail], to run only some curves now.
  keep_policies: false
  shared:
    full: seeds=20 checkpoint_seconds=null
    quick: seeds=5 checkpoint_seconds=null
  curves:
    bc: {label: BC, overrides: algo=bc}
    fem: {label: FEM, overrides: algo=fem, iterated: true}
    fem_50: {label: FEM, overrides: algo=fem algo.iterations=50}
    gtal: {label: GTAL, overrides: algo=gtal, iterated: true}
    mimic_md: {label: MIMIC-MD, overrides: algo=mimic_md}
    vail: {label: VAIL, overrides: algo=vail, iterated: true}
    tail: {label: TAIL, overrides: algo=tail, iterated: true}
    tail_500: {label: TAIL, overrides: algo=tail algo.iterations=500}
    tail_5m: {label: "TAIL, T = 5m", overrides: algo=tail, iterated: true}
    tail_certified: {label: "TAIL, regret matching", overrides: algo=tail solver=regret_matching}
    tail_plus: {label: TAIL+, overrides: algo=tail_plus}
    tail_plus_unshared: {label: "TAIL+, unshared", overrides: algo=tail_plus algo.share_steps=false}

    # With unknown transitions.
    bc_level: {label: BC, overrides: algo=bc, level: true}
    fem_level: {label: FEM, overrides: algo=fem algo.transitions=demos, level: true}
    gtal_level: {label: GTAL, overrides: algo=gtal algo.transitions=demos, level: true}
    oal_mixture: {label: "OAL, mixture", overrides: algo=oal, metric: mixture_gap}
    oal: {label: "OAL, saved policy", overrides: algo=oal}
    mbtail_theory: {label: "MB-TAIL, published bonus", overrides: algo=mbtail algo.bonus=theory}
    mbtail: {label: MB-TAIL, overrides: algo=mbtail}
    mbtail_plus: {label: MB-TAIL+, overrides: algo=mbtail_plus}
    mbtail_plus_unshared:
      {label: "MB-TAIL+, unshared", overrides: algo=mbtail_plus algo.share_steps=false}

hydra:
  run:
    dir: ${hydra.sweep.dir}
  sweep:
    dir: outputs/experiments/${experiment.preset}
    subdir: .
