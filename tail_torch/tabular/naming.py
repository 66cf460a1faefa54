"""Between the states and actions that a user has in hand, and their places in a policy's table."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.io.labels import UNKNOWN, Vocabulary, meaning

if TYPE_CHECKING:
    from tail_torch.envs.gym.spaces import Flat
    from tail_torch.tabular.policy import TabularPolicy

WHOLE = r"(0|-?[1-9][0-9]*)"
CODE = rf"{WHOLE}|\({WHOLE}(, {WHOLE})+\)"
"""The name that a log's number, or its row of numbers, gets."""


class Naming:
    def __init__(self, policy: "TabularPolicy"):
        self._partial, self._spaces = policy.partial, policy.spaces
        self._feature_names, self._action_names = policy.feature_names, policy.action_names
        self._state_names, self._actions = policy.state_names, policy.probabilities.shape[3]
        self._states = Vocabulary(
            policy.probabilities.shape[2], policy.state_names, policy.features
        )

    def state_number(self, state: Any) -> int:
        """Its place; UNKNOWN for a numbered state that a log alone did not show."""
        label = self._label(state)
        number = self._look_up(label)
        # An unknown name is more likely a slip than a new state.
        require(number >= 0 or self._is_code(label), f"the policy knows no state {state!r:.200}")
        return number

    def state_numbers(self, states: np.ndarray) -> np.ndarray:
        """The places of [N] labels or [N, D] rows; UNKNOWN for any that a log alone lacked."""
        require(states.ndim in (1, 2), f"states must be [N] or [N, D], not {list(states.shape)}")
        if states.dtype == object:
            states = states.astype(str)
        distinct, places = np.unique(states, axis=0, return_inverse=True)
        numbers = np.array([self._look_up(label) for label in distinct.tolist()], dtype=int)
        if not self._partial and (numbers < 0).any():
            raise InputError(f"the policy knows no state {distinct[numbers < 0].tolist()[0]!r}")
        return numbers[places]

    def action(self, number: int) -> Any:
        """An element of the task's action space, a log's code, a name, or else the number."""
        if self._spaces is not None:
            return self._action_space.element(self._action_digits[number])
        if self._action_names is None:
            return number
        if not self._coded:
            return self._action_names[number]
        digits = self._action_digits[number]
        return digits[0] if len(digits) == 1 else tuple(digits)

    def _look_up(self, label: Any) -> int:
        if not self._partial or self._state_names is None:
            return self._states.look_up(label)
        # A log's states have no order that its user knows, so a number is never a place.
        key = meaning(label)
        foreign = isinstance(key, tuple) and len(key) not in self._widths
        return UNKNOWN if foreign else self._states.look_up(label)

    def _label(self, state: Any) -> Any:
        """A name, a number, or a flat list of numbers."""
        if isinstance(state, str):
            return str(state)
        if isinstance(state, Mapping | tuple) and self._spaces is not None:
            with suppress(InputError):
                return self._observation_space.numbers(state)
        with suppress(KeyError, ValueError):
            named = isinstance(state, Mapping) and self._feature_names
            values = np.asarray([state[name] for name in named] if named else state)
            if values.dtype.kind in "biuf" or (values.dtype.kind == "U" and not values.ndim):
                return values.ravel().tolist() if values.ndim else values.item()
        raise InputError(f"a state is a number, a name or an observation, not {state!r:.200}")

    def _is_code(self, label: Any) -> bool:
        """Whether a log alone could have shown it: whole numbers, as many as in its states."""
        key = meaning(label)
        if not self._partial or not isinstance(key, tuple):
            return False
        return len(key) in self._widths and all(digit % 1 == 0 for digit in key)

    @cached_property
    def _widths(self) -> set[int]:
        keys = map(meaning, self._state_names or ["0"])
        return {len(key) for key in keys if isinstance(key, tuple)}

    @cached_property
    def _coded(self) -> bool:
        names = self._action_names or ()
        return self._partial and all(re.fullmatch(CODE, name) for name in names)

    @cached_property
    def _observation_space(self) -> "Flat":
        return self._flat("observation")

    @cached_property
    def _action_space(self) -> "Flat":
        return self._flat("action")

    @cached_property
    def _action_digits(self) -> list[Any]:
        names = self._action_names or map(str, range(self._actions))
        return [[int(digit) for digit in name.strip("()").split(",")] for name in names]

    def _flat(self, kind: str) -> "Flat":
        from tail_torch.envs.gym.spaces import Flat, described

        assert self._spaces is not None
        try:
            return Flat(described(self._spaces[kind]))
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"the policy's {kind} space is damaged: {error!r}") from error
