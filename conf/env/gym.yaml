# A Gymnasium or seals task. A class of your own is named as module:Name-v0.
_target_: tail_torch.envs.Gym
id: FrozenLake-v1
kwargs: {}  # Passed to gymnasium.make: +env.kwargs.is_slippery=false
horizon: null  # The task's own time limit.
wrappers: []  # From the inside out, such as [gymnasium.wrappers:FlattenObservation].
