"""Rewards and policies, as tables and as networks."""
