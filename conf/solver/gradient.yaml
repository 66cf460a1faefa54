_target_: tail_torch.solvers.Gradient
reward: ${reward}
policy: ${policy}
# With null, each takes the value that suits the model (docs/networks.md).
reward_rate: null
policy_rate: null
step_weight: null # Of each step's own head in a reward network; with 0 all steps share one reward.
octaves: null # Of the sines and cosines that are added to a network's features.
