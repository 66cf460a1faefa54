_target_: tail_torch.solvers.LinearProgram
method: highs # or highs-ds, highs-ipm
