defaults:
  - _self_
  - solver: null # Each algorithm that plays the game chooses its own.
  - reward: tabular
  - policy: tabular
  - env: reset_cliff
  - algo: tail_plus
  - optional estimator@algo.estimator: ${algo}_${policy} # Where the pair has one of its own.
  - override hydra/output: folders
  - override hydra/job_logging: none
  - override hydra/help: tail

demos:
  _target_: tail_torch.runs.settings.DemoSettings
  count: 10 # Most environments set their own.
  path: null
  noise: 0.0
  length: null
  stride: 1
  save: false
  columns: # The log's own names, where they are not the usual ones.
    episode: null
    step: null
    state: null # A list makes the state a row of these columns.
    action: null
    terminated: null
    truncated: null
    categories: [] # The state's columns whose numbers are codes.
  encoding: null # Of a text file that is not UTF-8.
  sheet: null # Of a workbook.
  expert: null # For neural learners: module:function, a run's folder, or a Stable-Baselines3 .zip.
  sample: false # Take only `count` of the episodes in `path`. Typing demos.count turns this on.

evaluation: # Of neural learners.
  _target_: tail_torch.runs.settings.EvaluationSettings
  episodes: 20
  points: 10 # Of the learning curve.

abstraction: null # A file that gives each state's group.
export: false # Also write the policy as policy.csv.
seed: 0
seeds: 1
device: cpu
dtype: float64
threads: 1
workers: 0 # Processes that step a neural learner's environments.
checkpoint_seconds: 30 # null: no checkpoints.

hydra:
  job:
    name: train
    chdir: false
  output_subdir: null # A run records its own settings, without overwriting an earlier run's.
