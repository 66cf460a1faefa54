"""The elements of a finite Gymnasium space, numbered from 0."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from tail_torch.episodes import tuple_name
from tail_torch.errors import InputError, require


class Numbering:
    """An element is a row of whole numbers, its digits; the last digit counts fastest."""

    def __init__(self, space: spaces.Space[Any], most: int):
        self._space = space
        self._ranges = list(_ranges(space))
        self.size = math.prod(digit.stop - digit.start for digit in self._ranges)
        require(self.size <= most, f"{space} has more than {most:,} elements")

    def names(self) -> list[str] | None:
        """None if each element is its own number."""
        if self._ranges == [range(self.size)]:
            return None
        return [tuple_name(digits) for digits in itertools.product(*self._ranges)]

    def elements(self) -> list[Any]:
        return [_element(self._space, iter(digits)) for digits in itertools.product(*self._ranges)]

    def number(self, element: Any) -> int:
        number = 0
        try:
            for digit, allowed in zip(_digits(self._space, element), self._ranges, strict=True):
                number = number * len(allowed) + allowed.index(digit)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"the environment gave {element!r}, not in {self._space}") from error
        return number


def _parts(space: spaces.Tuple | spaces.Dict) -> Mapping[Any, spaces.Space[Any]]:
    """A dict's parts go by sorted key, as they do in logs."""
    if isinstance(space, spaces.Dict):
        return {key: space[key] for key in sorted(space.keys())}
    return dict(enumerate(space.spaces))


def _ranges(space: spaces.Space[Any]) -> Iterator[range]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for part in _parts(space).values():
            yield from _ranges(part)
    elif isinstance(space, spaces.Discrete):
        yield range(space.start, space.start + space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        yield from map(range, space.start.flat, (space.start + space.nvec).flat)
    elif isinstance(space, spaces.MultiBinary):
        yield from [range(2)] * math.prod(space.shape)
    elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer):
        for low, high in zip(space.low.flat, space.high.flat, strict=True):
            yield range(low, int(high) + 1)
    else:
        raise InputError(
            f"the space {space} is not discrete: use algo=neural_tail, neural_ail or neural_bc"
        )


def _digits(space: spaces.Space[Any], element: Any) -> list[int]:
    if isinstance(space, spaces.Discrete):
        return [int(element)]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = _parts(space).items()
        return [digit for key, part in parts for digit in _digits(part, element[key])]
    return np.ravel(element).tolist()


def _element(space: spaces.Space[Any], digits: Iterator[int]) -> Any:
    if isinstance(space, spaces.Discrete):
        return next(digits)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = {key: _element(part, digits) for key, part in _parts(space).items()}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    assert space.shape is not None
    return np.fromiter(digits, space.dtype, math.prod(space.shape)).reshape(space.shape)
