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
        for depth, (fan_in, width) in enumerate(pairwise([inputs, *hidden])):
            layers += [nn.Linear(fan_in, width), *self.after(depth, width)]
        super().__init__(*layers, nn.Linear([inputs, *hidden][-1], outputs))

    @staticmethod
    def after(depth: int, width: int) -> list[nn.Module]:
        """What follows a hidden layer."""
        return [nn.ReLU()]


class SmoothMLP(MLP):
    """With SiLU, which suits policies and models of continuous tasks."""

    def __init__(self, inputs: int, outputs: int, hidden: Sequence[int] = (128, 128)):
        super().__init__(inputs, outputs, hidden)

    @staticmethod
    def after(depth: int, width: int) -> list[nn.Module]:
        return [nn.SiLU()]


class WideMLP(SmoothMLP):
    """For a model of the task, which has more to learn than a policy."""

    def __init__(self, inputs: int, outputs: int, hidden: Sequence[int] = (192, 192)):
        super().__init__(inputs, outputs, hidden)


class NormedMLP(MLP):
    """Its first hidden layer is normalised, so a critic stays bounded far from its data."""

    def __init__(self, inputs: int, outputs: int, hidden: Sequence[int] = (128, 128)):
        super().__init__(inputs, outputs, hidden)

    @staticmethod
    def after(depth: int, width: int) -> list[nn.Module]:
        return [nn.LayerNorm(width, elementwise_affine=False)] * (depth == 0) + [nn.ReLU()]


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
