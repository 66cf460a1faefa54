_target_: tail_torch.algorithms.FEM
iterations: 500
transitions: known # or demos
