_target_: tail_torch.algorithms.GTAL
iterations: 500
transitions: known # or demos
