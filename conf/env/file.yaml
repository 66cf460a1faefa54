# Your own MDP, or with no path the log in demos.path alone (docs/own-problem.md).
_target_: tail_torch.envs.File
path: null
horizon: null  # The file's, or the longest episode's length.
# For a log alone: a count or a list of names, if the log does not show them all.
states: null
actions: null
