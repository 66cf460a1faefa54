"""Networks. Any callable `(inputs, outputs) -> nn.Module` can stand in, such as `nn.Linear`."""

from collections.abc import Callable, Sequence
from inspect import signature
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from tail_torch.errors import InputError, require, require_count

NetworkFactory = Callable[[int, int], nn.Module]


class MLP(nn.Sequential):
    """Linear layers with ReLU between them: [..., inputs] → [..., outputs]."""

    def __init__(self, inputs: int, outputs: int, hidden: Sequence[int] = (64, 64)):
        require(isinstance(hidden, Sequence), f"hidden must be a list of widths, not {hidden!r}")
        for width in hidden:
            require_count("a hidden width", width)
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise([inputs, *hidden, outputs]):
            layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
        super().__init__(*layers[:-1])


def build_network(
    factory: NetworkFactory, inputs: int, outputs: int, stream: np.random.Generator
) -> nn.Module:
    """Initialise a network from `stream`, and leave torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(stream.integers(2**63)))
        network = factory(inputs, outputs)
    require(
        isinstance(network, nn.Module),
        f"a network must be a torch.nn.Module, not {type(network).__name__}",
    )
    return network


def require_factory(name: str, factory: NetworkFactory | None) -> None:
    """Refuse what cannot be called as `factory(inputs, outputs)`; None stands for no network."""
    require(
        not isinstance(factory, nn.Module),
        f"{name} must build a network from (inputs, outputs): pass the class "
        f"{type(factory).__name__}, or a functools.partial of it, not an instance",
    )
    try:
        if factory is not None:
            signature(factory).bind(1, 1)
    except TypeError as error:
        raise InputError(f"{name} must build a network from (inputs, outputs): {error}") from None
