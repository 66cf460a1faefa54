# @package hydra
run:
  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}-${hydra.runtime.choices.algo}
sweep:
  # Named after the command, so that repeating it finds the jobs that are done.
  dir: outputs/sweeps/${sweep_name:${hydra.overrides.task}}
  subdir: ${job_name:${hydra.overrides.task}}
callbacks:
  record:
    _target_: tail_torch.runs.sweeps.SweepRecord
