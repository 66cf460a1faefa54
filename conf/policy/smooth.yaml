# The neural learners' default.
_target_: tail_torch.models.networks.SmoothMLP
_partial_: true
hidden: [128, 128]
