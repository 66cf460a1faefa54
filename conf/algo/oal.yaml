_target_: tail_torch.algorithms.OAL
episodes: 2000
