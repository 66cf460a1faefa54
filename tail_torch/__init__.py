"""Adversarial imitation learning: TAIL, MB-TAIL and their baselines."""
