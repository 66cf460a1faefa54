"""Modules that take no input and yield a value for every state."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tail_torch.errors import require
from tail_torch.models.features import encode_states
from tail_torch.models.networks import NetworkFactory, build_network
from tail_torch.randomness import Streams
from tail_torch.tabular.space import Space, in_table_order


class Table(nn.Module):
    """A table [B, H, S, A] whose every entry is a parameter."""

    def __init__(self, values: Tensor):
        super().__init__()
        self.values = nn.Parameter(values)

    def forward(self) -> Tensor:
        return self.values


class StateNetworks(nn.Module):
    """A network for each seed, evaluated at every state: [B, S, outputs]."""

    def __init__(
        self, space: Space, factory: NetworkFactory, outputs: int, octaves: int, streams: Streams
    ):
        super().__init__()
        self.inputs = encode_states(space, octaves)
        self.networks = nn.ModuleList(
            build_network(factory, inputs.shape[1], outputs, stream)
            for inputs, stream in zip(self.inputs, streams.generators, strict=True)
        )
        # Dropout would draw on the global generator, which no seed and no checkpoint controls.
        self.to(space.device, space.dtype).eval()
        sample, wanted = self.networks[0](self.inputs[0]), [space.states, outputs]
        found = list(sample.shape) if isinstance(sample, Tensor) else type(sample).__name__
        require(
            found == wanted,
            f"a network must map {list(self.inputs[0].shape)} to {wanted}, not to {found}",
        )
        require(
            any(parameter.requires_grad for parameter in self.parameters()),
            "a network must have parameters to learn",
        )

    def forward(self) -> Tensor:
        rows = [network(inputs) for network, inputs in zip(self.networks, self.inputs, strict=True)]
        return torch.stack(rows)


class NetworkTable(StateNetworks):
    """The table link(shared(s, a) + step_weight · own_h(s, a)), from 1 + H heads of A outputs.

    Taking the step as an input instead would cost H times as many rows.
    """

    def __init__(
        self,
        space: Space,
        factory: NetworkFactory,
        octaves: int,
        streams: Streams,
        link: Callable[[Tensor], Tensor],
        step_weight: float = 1,
    ):
        super().__init__(space, factory, (1 + space.horizon) * space.actions, octaves, streams)
        self.actions, self.link, self.step_weight = space.actions, link, step_weight

    def forward(self) -> Tensor:
        heads = super().forward().unflatten(2, (-1, self.actions))
        parts = heads.split([1, heads.shape[2] - 1], dim=2)
        shared, own = (in_table_order(part.transpose(1, 2)) for part in parts)
        return self.link(shared.add(own, alpha=self.step_weight))
