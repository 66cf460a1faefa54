_target_: tail_torch.algorithms.BC
share_steps: false # or auto
