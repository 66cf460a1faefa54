"""The policy that the neural learners return, and its file."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tail_torch.errors import InputError, require
from tail_torch.io.archive import load_state, open_arrays, save_state
from tail_torch.models.networks import MLP, NetworkFactory, build_network
from tail_torch.neural.actions import Actions, described_actions
from tail_torch.randomness import generator


class Standardiser(nn.Module):
    """Shifts and scales observations by the mean and the deviation of a sample [N, D]."""

    shift: Tensor
    scale: Tensor

    def __init__(self, sample: np.ndarray, device: torch.device | str = "cpu"):
        super().__init__()
        mean, deviation = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
        for name, values in ("shift", mean), ("scale", np.where(deviation > 1e-6, deviation, 1)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32, device=device))

    def forward(self, observations: np.ndarray) -> Tensor:
        return (torch.from_numpy(observations).to(self.shift.device) - self.shift) / self.scale


class Policy(nn.Module):
    """A network from standardised observations [N, D] to a distribution over `actions`."""

    def __init__(
        self,
        factory: NetworkFactory,
        actions: Actions,
        standardise: Standardiser,
        stream: np.random.Generator,
    ):
        super().__init__()
        self.actions, self.standardise, self.width = actions, standardise, len(standardise.shift)
        self.network = build_network(factory, self.width, actions.outputs, stream)
        # Dropout would draw from torch's global generator, and batch norm needs a batch to act.
        self.to(self.device).eval()

    @property
    def device(self) -> torch.device:
        return self.standardise.shift.device

    @torch.no_grad()
    def forward(self, observations: np.ndarray) -> Tensor:
        return self.network(self.standardise(observations.reshape(-1, self.width)))

    def act(self, observation: np.ndarray) -> Any:
        """The greedy action for one observation, as the environment takes it."""
        return self.act_on_batch(np.asarray(observation)[None])[0]

    def act_on_batch(self, observations: np.ndarray) -> np.ndarray:
        size = observations[0].size
        require(size == self.width, f"the policy takes {self.width} numbers, not {size}")
        mean = self.actions.mean(self(observations.astype(np.float32)))
        return self.actions.decode(mean.cpu().numpy())

    def explore(self, observation: np.ndarray, stream: np.random.Generator) -> np.ndarray:
        """Draw an encoded action."""
        return self.actions.explore(self(observation).cpu().numpy()[0], stream)

    def save(self, path: Path | str) -> None:
        """Write an `.npz` for `load_policy`."""
        save_policies(path, {0: self})


def save_policies(path: Path | str, policies: dict[int, Policy]) -> None:
    """Write the policy of each seed into one `.npz`, without pickle."""
    described = {
        seed: {
            "width": policy.width,
            "actions": policy.actions.description,
            "hidden": _hidden_widths(policy.network),
            "weights": policy.state_dict(),
        }
        for seed, policy in policies.items()
    }
    save_state(path, {"neural_policies": described})


def load_policies(path: Path | str, network: NetworkFactory | None = None) -> dict[int, Policy]:
    """The policy of each seed in a `policy.npz`, or in the run's folder that holds it."""
    path = Path(path) / "policy.npz" if Path(path).is_dir() else path
    with open_arrays(path) as arrays:
        require("policy" not in arrays, f"{path} holds a table: use tail_torch.Policy.load")
    state = load_state(path)
    require("neural_policies" in state, f"{path} holds no neural policy")
    return {
        seed: _rebuild(saved, network, path) for seed, saved in state["neural_policies"].items()
    }


def load_policy(
    path: Path | str, network: NetworkFactory | None = None, seed: int | None = None
) -> Policy:
    """The saved policy of `seed`, by default the run's first.

    If it was trained with a network of your own, pass that class as `network`: a file never
    names code to import.
    """
    policies = load_policies(path, network)
    seed = next(iter(policies)) if seed is None else seed
    require(seed in policies, f"{path} holds the seeds {list(policies)}, not {seed}")
    return policies[seed]


def _hidden_widths(network: nn.Module) -> list[int] | None:
    """What rebuilds a built-in network; None for any other."""
    if type(network) not in (MLP, nn.Linear):
        return None
    return [layer.out_features for layer in network.modules() if isinstance(layer, nn.Linear)][:-1]


def _rebuild(saved: dict[str, Any], network: NetworkFactory | None, path: Path | str) -> Policy:
    if network is None:
        require(
            saved["hidden"] is not None,
            f"{path} holds a network of your own: call load_policy(path, network=YourClass)",
        )
        bare = "network.weight" in saved["weights"]
        network = nn.Linear if bare else partial(MLP, hidden=saved["hidden"])
    blank = Standardiser(np.zeros((1, saved["width"])))
    policy = Policy(network, described_actions(saved["actions"]), blank, generator(0, "unused"))
    try:
        policy.load_state_dict(saved["weights"])
    except RuntimeError as error:
        raise InputError(f"{path} was saved from another network: {error}") from error
    return policy
