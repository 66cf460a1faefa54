"""Environments. Each has `draw(stream) -> MDP`, or builds its own `task(seeds, device, dtype)`."""

from tail_torch.envs.file import File
from tail_torch.envs.gridworld import Gridworld
from tail_torch.envs.gym.environment import Gym
from tail_torch.envs.synthetic import Garnet, ResetCliff, StandardImitation, ThreeState

__all__ = ["File", "Garnet", "Gridworld", "Gym", "ResetCliff", "StandardImitation", "ThreeState"]
