_target_: tail_torch.solvers.BestResponse
step_size: adaptive # or theory
initial_reward: 0.0 # A number, or a list that broadcasts to [H, S, A].
