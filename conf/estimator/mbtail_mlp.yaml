# The estimator of algo=mbtail policy=mlp: copies of the policy's network (docs/networks.md).
_target_: tail_torch.ensemble.Ensemble
