_target_: tail_torch.solvers.RegretMatching
