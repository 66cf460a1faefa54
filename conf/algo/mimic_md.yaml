_target_: tail_torch.algorithms.MimicMD
