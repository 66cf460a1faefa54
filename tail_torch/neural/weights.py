"""A network as plain values for a file, which never names code to import."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tail_torch.errors import InputError, require
from tail_torch.models.networks import NetworkFactory

PLAIN_LAYERS = {"ReLU": nn.ReLU, "SiLU": nn.SiLU, "Tanh": nn.Tanh}


def stored(network: nn.Module, inputs: int) -> dict[str, Any]:
    """Its sizes and weights and, if it is a chain of built-in layers, their names."""
    layers = list(network) if type(network).forward is nn.Sequential.forward else [network]  # type: ignore[call-overload]
    names = [
        type(layer).__name__
        for layer in layers
        if type(layer) in PLAIN_LAYERS.values()
        or (type(layer) is nn.Linear and layer.bias is not None)
    ]
    return {
        "sizes": [inputs, network(torch.zeros(1, inputs, device="cpu")).shape[-1]],
        "layers": names if len(names) == len(layers) else None,
        "weights": network.state_dict(),
    }


def rebuilt(saved: Mapping[str, Any], factory: NetworkFactory | None, path: Path) -> nn.Module:
    weights = saved["weights"]
    require(
        factory or saved["layers"] is not None,
        f"{path} holds a network of your own: pass its class as network=YourClass, "
        "or name it to a command as policy._target_=module.YourClass",
    )
    with torch.random.fork_rng(devices=[]):
        if factory is not None:
            network = factory(*saved["sizes"])
        else:
            arrays = list(weights.values())
            shapes = (weight.shape[::-1] for weight in arrays[::2])
            network = nn.Sequential(
                *(
                    nn.Linear(*next(shapes)) if name == "Linear" else PLAIN_LAYERS[name]()
                    for name in saved["layers"]
                )
            )
            weights = dict(zip(network.state_dict(), arrays, strict=True))
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{path} was saved from another network: {error}") from error
    return network.eval().requires_grad_(False)
