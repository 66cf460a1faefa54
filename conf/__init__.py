"""Hydra configuration, installed as `tail_torch.conf`."""
