"""Policies of format 1, which scaled observations and bounded actions in another way."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from torch import Tensor, nn

from tail_torch.envs.gym.environment import Gym
from tail_torch.envs.gym.spaces import describe
from tail_torch.errors import require
from tail_torch.neural.actions import REACH


class Adapter(nn.Module):
    """Undoes today's squashing of the input, and gives the output whose action is tanh(mean)."""

    def __init__(self, network: nn.Module, amounts: bool):
        super().__init__()
        self.network, self.amounts = network, amounts

    def forward(self, scaled: Tensor) -> Tensor:
        output = self.network(2 * (scaled / 2).sinh())
        return (output.chunk(2, -1)[0].tanh() / REACH).atanh() if self.amounts else output


def migrated(state: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a policy's file, as today's."""
    first = next(iter(state["neural_policies"].values()))
    actions, choices = first["actions"], "count" in first["actions"]
    if choices:
        space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(
            actions["count"], start=actions["start"]
        )
    else:
        space = gymnasium.spaces.Box(actions["low"], actions["high"], dtype=actions["low"].dtype)
    outputs = actions["count"] if choices else 2 * actions["low"].size

    def own(saved: Mapping[str, Any]) -> dict[str, Any]:
        weights, hidden = dict(saved["weights"]), saved["hidden"]
        return {
            "scaling": [weights.pop(f"standardise.{name}")[None] for name in ("shift", "scale")],
            "sizes": [saved["width"], outputs],
            "layers": None if hidden is None else ["Linear", "ReLU"] * len(hidden) + ["Linear"],
            "weights": {name.removeprefix("network."): weights[name] for name in weights},
            "format_1": True,
        }

    return {
        "neural_policies": {seed: own(saved) for seed, saved in state["neural_policies"].items()},
        "observations": describe(gymnasium.spaces.Box(-np.inf, np.inf, (first["width"],))),
        "actions": describe(space),
        "choices": choices,
    }


def policy_of_checkpoint(state: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """A checkpoint's policy as the content of a policy's file. The run's settings name its task."""
    settings_file = path.parent.with_name("settings.json")
    require(settings_file.is_file(), f"{path} needs its run's {settings_file} to name the task")
    settings = json.loads(settings_file.read_bytes())["settings"]
    kwargs = {
        key.removeprefix("env.kwargs."): settings[key]
        for key in settings
        if key.startswith("env.kwargs.")
    }
    # A file never names a module to import: a task of the user's must be registered already.
    with Gym(settings["env.id"].rpartition(":")[2], kwargs, horizon=1).make() as env:
        space: Any = env.action_space
    actions = (
        {"count": int(space.n), "start": int(space.start)}
        if hasattr(space, "n")
        else {"low": space.low, "high": space.high}
    )
    weights = state["parts"]["policy"]
    built_in = settings["policy._target_"] in ("tail_torch.models.networks.MLP", "torch.nn.Linear")
    saved = {
        "width": len(weights["standardise.shift"]),
        "actions": actions,
        "hidden": settings.get("policy.hidden", []) if built_in else None,
        "weights": weights,
    }
    seed = re.search(r"seed-(\d+)", path.name)
    return {"neural_policies": {int(seed[1]) if seed else 0: saved}}
