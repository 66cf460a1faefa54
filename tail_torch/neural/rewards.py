"""The reward that a neural learner hands back, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tail_torch.errors import require, require_count
from tail_torch.io.archive import load_state, save_state
from tail_torch.models.networks import NetworkFactory
from tail_torch.neural.discriminators import SCORE_LIMIT
from tail_torch.neural.losses import Form
from tail_torch.neural.policy import NetworkPolicy, load_policy
from tail_torch.neural.weights import rebuilt, stored

SCORES = np.linspace(-SCORE_LIMIT, SCORE_LIMIT, 2001)


def tabulated(form: Form) -> np.ndarray:
    """The reward at each of `SCORES`, so that a file needs no code for a form of the user's."""
    return form(torch.from_numpy(SCORES)).numpy()


@dataclass(frozen=True, eq=False)
class NetworkReward:
    """w(observation, action), or w(observation, next observation) if no actions were shown."""

    policy: NetworkPolicy
    """It has the spaces, and the scaling of observations."""
    networks: Sequence[nn.Module]
    rewards: np.ndarray
    """At each of `SCORES`."""
    action_spreads: Tensor | None
    """[B, 1, K] that actions are divided by."""

    @torch.no_grad()
    def __call__(self, observation: Any, action: Any, run: int = 0) -> float:
        require_count("run", run, least=0, most=len(self.networks) - 1)
        observed, actions = self.policy.observed, self.policy.actions

        def scaled(observation: Any) -> Tensor:
            encoded = observed.encode([observed.flat.numbers(observation)])
            return self.policy.scalings[run](torch.from_numpy(encoded))

        if self.action_spreads is not None:
            second = torch.from_numpy(actions.encode(np.array([actions.flat.numbers(action)])))
            second /= self.action_spreads[run].cpu()
        else:
            second = scaled(action)
        score = self.networks[run](torch.cat([scaled(observation), second], -1)).item()
        return float(np.interp(score, SCORES, self.rewards))

    def save(self, path: Path | str) -> None:
        width = self.policy.observed.width
        inputs = width + (width if self.action_spreads is None else self.policy.actions.width)
        networks = [stored(network, inputs) for network in self.networks]
        save_state(
            path, {"networks": networks, "rewards": self.rewards, "spreads": self.action_spreads}
        )


def load_reward(
    folder: Path | str, network: NetworkFactory | None = None, policy: NetworkFactory | None = None
) -> NetworkReward:
    """The reward in a run's folder. Pass the classes of your own `network` and `policy`, if any."""
    path = Path(folder) / "reward.npz"
    state = load_state(path)
    require("networks" in state, f"{path} holds no reward network")
    networks = [rebuilt(saved, network, path) for saved in state["networks"]]
    return NetworkReward(load_policy(folder, policy), networks, state["rewards"], state["spreads"])
