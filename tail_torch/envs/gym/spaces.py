"""The elements of a Gymnasium space as rows of numbers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tail_torch.errors import InputError, require

Space = spaces.Space[Any]
SIMPLE = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete


class Flat:
    """An element as a row of numbers. The parts of a tuple or a dict keep the space's order."""

    def __init__(self, space: Space):
        self.space = space
        leaves = list(_leaves(space))
        lows, highs = zip(*map(_bounds, leaves), strict=True)
        sizes = [len(low) for low in lows]
        self.low, self.high = np.concatenate(lows), np.concatenate(highs)
        self.width = len(self.low)
        self.whole = np.repeat([np.dtype(leaf.dtype).kind != "f" for leaf in leaves], sizes)
        """[width] which numbers are whole."""
        self.coded = np.repeat([not isinstance(leaf, spaces.Box) for leaf in leaves], sizes)
        """[width] which are codes of a choice, and not amounts."""

    def numbers(self, element: Any) -> list[Any]:
        try:
            numbers = _numbers(self.space, element)
        except (LookupError, TypeError, ValueError):
            numbers = []
        if len(numbers) != self.width:
            sizes = f": it takes {self.width} numbers, not {len(numbers)}" * bool(numbers)
            raise InputError(f"{element!r:.200} is not in {self.space!s:.200}{sizes}")
        return numbers

    def element(self, numbers: Sequence[float] | np.ndarray) -> Any:
        """The element that has these `numbers`, which must be in bounds, and whole where due."""
        return _element(self.space, iter(numbers))


def describe(space: Space) -> dict[str, Any]:
    """The space as plain values that JSON can hold, for a policy's file."""
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [[key, describe(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [describe(part) for part in space]}
    kind = next(kind.__name__ for kind in SIMPLE if isinstance(space, kind))
    low, high = (bound.reshape(space.shape or ()).tolist() for bound in _bounds(space))
    return {"kind": kind, "low": low, "high": high, "dtype": np.dtype(space.dtype).name}


def described(description: Mapping[str, Any]) -> Space:
    kind = description["kind"]
    if kind == "Dict":
        return spaces.Dict([(key, described(part)) for key, part in description["parts"]])
    if kind == "Tuple":
        return spaces.Tuple(map(described, description["parts"]))
    dtype: Any = np.dtype(description["dtype"]).type
    low, high = (np.array(description[bound], dtype) for bound in ("low", "high"))
    if kind == "Discrete":
        return spaces.Discrete(int(high) - int(low) + 1, start=int(low), dtype=dtype)
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    if kind == "MultiBinary":
        return spaces.MultiBinary(len(low) if low.ndim == 1 else low.shape)
    return spaces.Box(low, high, dtype=dtype)


def _parts(space: spaces.Tuple | spaces.Dict) -> Mapping[Any, Space]:
    return space.spaces if isinstance(space, spaces.Dict) else dict(enumerate(space.spaces))


def _leaves(space: Space) -> Iterator[Space]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for part in _parts(space).values():
            yield from _leaves(part)
    else:
        require(
            isinstance(space, SIMPLE), f"the elements of {space} are not a fixed row of numbers"
        )
        yield space


def _bounds(leaf: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(leaf, spaces.Box):
        low, high = leaf.low, leaf.high
    elif isinstance(leaf, spaces.MultiBinary):
        low, high = np.zeros(leaf.shape), np.ones(leaf.shape)
    else:
        low = leaf.start
        high = low + ((leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1)
    return np.ravel(low).astype(float), np.ravel(high).astype(float)


def _numbers(space: Space, element: Any) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        return [int(element)]
    if isinstance(space, spaces.Box) or not isinstance(space, spaces.Tuple | spaces.Dict):
        return np.ravel(element).tolist()
    parts = _parts(space).items()
    return [number for key, part in parts for number in _numbers(part, element[key])]


def _element(space: Space, numbers: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Discrete):
        return int(next(numbers))
    if isinstance(space, spaces.Box) or not isinstance(space, spaces.Tuple | spaces.Dict):
        assert space.shape is not None
        return np.fromiter(numbers, space.dtype, math.prod(space.shape)).reshape(space.shape)
    parts = {key: _element(part, numbers) for key, part in _parts(space).items()}
    return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
