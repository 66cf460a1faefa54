"""Small scripted experts, so that the examples need no file. No learner calls them."""

from collections.abc import Callable

import numpy as np

Actor = Callable[[np.ndarray], np.ndarray]
"""Observations [N, ...] → the environment's actions [N, ...]."""


def cart_pole(observations: np.ndarray) -> np.ndarray:
    return (observations @ (0.1, 0.5, 10, 2) > 0).astype(np.int64)


def acrobot(observations: np.ndarray) -> np.ndarray:
    """Pump energy: torque with the sign of the second joint's velocity."""
    return np.where(observations[:, 5] > 0, 2, 0)


def pendulum(observations: np.ndarray) -> np.ndarray:
    """Swing until the energy is that of standing upright, then balance."""
    cos, sin, velocity = observations.T
    balance = -10 * np.arctan2(sin, cos) - 2 * velocity
    swing = -(velocity**2 / 2 + 15 * (cos - 1)) * np.sign(velocity)
    return np.where(cos > 0.85, balance, swing).clip(-2, 2)[:, None]


def inverted_pendulum(observations: np.ndarray) -> np.ndarray:
    return (observations @ (0.5, 8, 0.7, 1)).clip(-3, 3)[:, None]


EXPERTS: dict[str, Actor] = {
    "Acrobot-v1": acrobot,
    "CartPole-v1": cart_pole,
    "InvertedPendulum-v5": inverted_pendulum,
    "Pendulum-v1": pendulum,
}
