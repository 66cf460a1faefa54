_target_: tail_torch.models.networks.MLP
_partial_: true
hidden: [64, 64]
