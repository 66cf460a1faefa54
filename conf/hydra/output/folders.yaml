# @package hydra
run:
  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}-${hydra.runtime.choices.algo}
sweep:
  dir: outputs/sweep
  subdir: ${hydra.job.override_dirname}
