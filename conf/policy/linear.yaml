_target_: torch.nn.Linear
_partial_: true
