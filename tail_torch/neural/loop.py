"""The one off-policy loop: play, then update, round after round. It knows no algorithm."""

import math
from collections.abc import Callable

import numpy as np
import torch

from tail_torch.errors import require
from tail_torch.monitor import Monitor
from tail_torch.neural.actions import Actions
from tail_torch.neural.collector import Behaviour
from tail_torch.neural.observations import Scaling
from tail_torch.neural.players import Players
from tail_torch.neural.stacked import Stacked
from tail_torch.neural.steps import Steps
from tail_torch.protocols import Policy
from tail_torch.simulator import Simulator

ROUND = 40
"""Environment steps between two rounds of updates."""
CRITIC_ROUNDS = 8
"""Rounds in which the policy waits, since a fresh critic would only lead it away from its clone."""


def behaviour(
    policy: Stacked, scaling: Scaling, actions: Actions, noise: torch.Tensor | None = None
) -> Behaviour:
    """The greedy actions of `policy`, or those drawn with `noise` [B, steps, K]."""

    @torch.inference_mode()
    def act(observations: np.ndarray, index: int) -> np.ndarray:
        seen = torch.from_numpy(observations[:, None]).to(scaling.shift.device)
        output = policy(scaling(seen))[:, 0]
        chosen = actions.greedy(output) if noise is None else actions.draw(output, noise[:, index])
        return chosen.numpy(force=True)

    return Behaviour(act)


def play(
    players: Players,
    simulator: Simulator[Steps],
    scaling: Scaling,
    snapshot: Callable[[], Policy],
    monitor: Monitor,
) -> int:
    """Spend the rest of the budget of steps. Returns the number of rounds."""
    settings, actor = players.settings, players.actor
    rounds = math.ceil((settings.steps - simulator.spent) / ROUND)
    for index in monitor.loop("rounds", rounds, simulator=simulator, **players.state):
        players.prepare(index, progress=index / rounds)
        explore = behaviour(
            actor.policy, scaling, players.actions, actor.noise("exploration", ROUND)
        )
        steps = simulator.rollout(explore, min(ROUND, settings.steps - simulator.spent))
        players.replay.add(scaling.steps(steps))

        figures = players.update(moves=index >= min(CRITIC_ROUNDS, rounds // 4))

        require(figures["critic_loss"].isfinite().all(), "learning diverged: lower algo.rate")
        if monitor.due(index + 1, rounds):
            monitor.scalars(simulator.spent, figures)
            monitor.policy("steps", simulator.spent, snapshot())
    return rounds
