_target_: tail_torch.solvers.Gradient
reward: ${reward}
policy: ${policy}
reward_rate: null # The step size that suits the model.
policy_rate: null
