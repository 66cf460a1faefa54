"""The policy in a Stable-Baselines3 checkpoint, from its weights alone.

The rest of such a file is pickled, and is never loaded: only its plain JSON is looked at.
"""

import io
import json
import pickle
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from tail_torch.envs.gym.spaces import Flat, Space
from tail_torch.errors import InputError, require, require_memory

ACTIVATIONS = "ELU", "GELU", "LeakyReLU", "Mish", "ReLU", "SELU", "SiLU", "Tanh"
LAYERS = {  # By a weight that only this kind has: its layers' prefixes, and its activation.
    "actor.latent_pi.0.weight": (("actor.latent_pi.", "actor.mu."), "ReLU"),  # SAC and TQC
    "actor.mu.0.weight": (("actor.mu.",), "ReLU"),  # TD3 and DDPG
    "action_net.weight": (
        ("mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net."),
        "Tanh",
    ),
}


def read_checkpoint(
    path: Path, observation_space: Space, action_space: Space
) -> Callable[[Any], Any]:
    """The deterministic policy of SAC, TD3, TQC or PPO, as a function of one observation."""
    weights, data = _read(path)
    kind = next((name for name in LAYERS if name in weights), None)
    require(
        kind and not any("features_extractor" in name for name in weights),
        f"{path} holds no MlpPolicy of SAC, TD3, TQC or PPO",
    )
    (prefixes, usual), on_policy = LAYERS[str(kind)], kind == "action_net.weight"
    require(
        not _normalises(path, data, on_policy),
        f"{path} was trained behind VecNormalize, whose statistics are kept in a pickle. If you "
        "trust it, load both in a function of your own, and set demos.expert=module:name",
    )
    options = data.get("policy_kwargs") or {}
    activation = re.findall(r"\w+", str(options.get("activation_fn", usual)))[-1]
    require(activation in ACTIVATIONS, f"{path} uses the activation {activation}, which is unknown")
    activate = getattr(nn, activation)()
    layers = [
        (weights[name], weights[name.removesuffix("weight") + "bias"])
        for prefix in prefixes
        for name in weights
        if name.startswith(prefix) and name.endswith("weight")
    ]
    # With state-dependent exploration, SAC clips its mean.
    clip = (
        float(options.get("clip_mean", 2))
        if len(prefixes) == 2 and "actor.mu.0.weight" in weights
        else np.inf
    )

    actions, inputs = Flat(action_space), spaces.flatdim(observation_space)
    sizes = layers[0][0].shape[1], layers[-1][0].shape[0]
    require(
        sizes == (inputs, spaces.flatdim(action_space)),
        f"{path} maps {sizes[0]} numbers to {sizes[1]}; the task's observation has {inputs}, and "
        f"its action {spaces.flatdim(action_space)}",
    )

    def act(observation: Any) -> Any:
        hidden = torch.from_numpy(
            np.array(spaces.flatten(observation_space, observation), np.float32)
        )
        for layer in layers[:-1]:
            hidden = activate(nn.functional.linear(hidden, *layer))
        output = nn.functional.linear(hidden, *layers[-1]).clamp(-clip, clip).numpy()
        return actions.element(
            _action(output, actions, squashed=not on_policy or options.get("squash_output"))
        )

    return act


def _action(output: np.ndarray, actions: Flat, squashed: object) -> np.ndarray:
    low, high = actions.low, actions.high
    if isinstance(actions.space, spaces.MultiBinary):
        return output > 0
    if actions.coded.all():
        return low + [
            part.argmax() for part in np.split(output, (high - low + 1).cumsum()[:-1].astype(int))
        ]
    return (low + (np.tanh(output) + 1) / 2 * (high - low) if squashed else output).clip(low, high)


def _read(path: Path) -> tuple[Mapping[str, Tensor], Mapping[str, Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = (archive.getinfo(name).file_size for name in ("policy.pth", "data"))
            require_memory(3 * sum(sizes), f"reading {path}")
            content = io.BytesIO(archive.read("policy.pth"))
            return torch.load(content, "cpu", weights_only=True), json.loads(archive.read("data"))
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path}: policy.pth holds more than weights, so it is not loaded"
        ) from error
    except (KeyError, RuntimeError, json.JSONDecodeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is no Stable-Baselines3 checkpoint: {error}") from error


def _normalises(path: Path, data: Mapping[str, Any], on_policy: bool) -> bool:
    """PPO keeps an original observation only behind VecNormalize; the Zoo saves its statistics."""
    original = data.get("_last_original_obs")
    if on_policy and original is not None:
        return original != data.get("_last_obs")
    return (
        any(path.parent.glob("*/vecnormalize.pkl")) or path.with_name("vecnormalize.pkl").exists()
    )
