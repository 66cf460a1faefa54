_target_: tail_torch.algorithms.MCEIRL
iterations: 300
step_size: 0.1
