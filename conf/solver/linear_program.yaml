_target_: tail_torch.solvers.LinearProgram
method: highs-ipm # or highs-ds, highs
