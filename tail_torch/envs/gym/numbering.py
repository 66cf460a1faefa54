"""The elements of a finite Gymnasium space, numbered from 0."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from tail_torch.envs.gym.spaces import Flat, Space, describe, described
from tail_torch.errors import InputError, require
from tail_torch.io.episodes import tuple_name


class Numbering(Flat):
    """An element's numbers are its digits, of which the last counts fastest.

    Digits and names go in the space's order. For counting, a dict's parts go by sorted key, so that
    an element's number, which checkpoints hold, does not depend on how the dict was written.
    """

    def __init__(self, space: Space, most: int):
        super().__init__(space)
        require(self.whole.all(), f"the space {space} is not discrete")
        ranges = [
            range(int(low), int(high) + 1) for low, high in zip(self.low, self.high, strict=True)
        ]
        self.size = math.prod(digit.stop - digit.start for digit in ranges)
        require(self.size <= most, f"{space} has more than {most:,} elements")
        self._counting = [(place, ranges[place]) for place in _sorted_places(space)]

    @cached_property
    def digits(self) -> np.ndarray:
        """[size, width] each element's, in the order of their numbers."""
        digits, rest = np.empty((self.size, self.width), np.int64), np.arange(self.size)
        for place, allowed in reversed(self._counting):
            rest, digits[:, place] = np.divmod(rest, len(allowed))
            digits[:, place] += allowed.start
        return digits

    def digit_names(self) -> list[str]:
        """A dict's keys, joined with the places in tuples and arrays: `goal_0`, `obs_2`."""
        prefix = () if isinstance(self.space, spaces.Dict) else ("obs",)
        names = ["_".join(map(str, prefix + path)) for path in _paths(self.space)]
        return names if len(set(names)) == self.width else [f"obs_{at}" for at in range(self.width)]

    def names(self) -> list[str] | None:
        """None if each element is its own number."""
        if self._counting == [(0, range(self.size))]:
            return None
        return list(map(tuple_name, self.rows()))

    def rows(self) -> Iterator[list[int]]:
        return (row.tolist() for row in self.digits)

    def elements(self) -> list[Any]:
        return list(map(self.element, self.rows()))

    def number(self, digits: Sequence[int]) -> int:
        number = 0
        for place, allowed in self._counting:
            if digits[place] not in allowed:
                raise InputError(f"the environment gave {list(digits)}, not in {self.space}")
            number = number * len(allowed) + allowed.index(digits[place])
        return number

    def places(self, rows: np.ndarray) -> np.ndarray:
        """[N] the numbers of many elements, whose digits [N, width] are known to be in bounds."""
        digits = [rows[:, place].astype(int) - allowed.start for place, allowed in self._counting]
        return np.ravel_multi_index(digits, [len(allowed) for _, allowed in self._counting])


def features_of(states: Numbering) -> tuple[np.ndarray | None, list[str] | None]:
    """The states' digits as columns, with their names. A `Discrete` space has none."""
    if isinstance(states.space, spaces.Discrete):
        return None, None
    return states.digits, states.digit_names()


def describe_spaces(observations: Space, actions: Space) -> dict[str, Any]:
    return {"observation": describe(observations), "action": describe(actions)}


def in_sorted_order(names: Sequence[str], description: Mapping[str, Any]) -> list[str]:
    """The names of a space's elements as format 1 had them, with a dict's parts by sorted key."""
    places = _sorted_places(described(description))
    rows = (name.strip("()").split(",") for name in names)
    return [tuple_name([int(row[place]) for place in places]) for row in rows]


def _paths(space: Space) -> Iterator[tuple[Any, ...]]:
    """The keys and indices that lead to each digit."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from ((key, *path) for path in _paths(part))
    else:
        yield from np.ndindex(space.shape or ())


def _sorted_places(space: Space) -> list[int]:
    paths = list(_paths(space))
    return sorted(range(len(paths)), key=paths.__getitem__)
