"""Which transitions of known dynamics can happen, for checking and completing a log."""

import numpy as np

from tail_torch.tabular.dynamics import Dynamics


class Support:
    """What is possible in every seed's MDP. Steps, states and actions are arrays of one size."""

    def __init__(self, dynamics: Dynamics):
        from scipy.sparse import csr_array  # Slow to import, and a log alone does not need it.

        space, transitions = dynamics.space, dynamics.transitions
        self.space, self._steps = space, transitions.steps
        pairs = space.actions * space.states
        rows, successors = [], []
        for step in range(self._steps):
            row, successor, _ = (part.numpy(force=True) for part in transitions.entries(step))
            rows.append(step * pairs + row % pairs)
            successors.append(successor)
        index = np.concatenate(rows), np.concatenate(successors)
        shape = self._steps * pairs, space.states
        self._possible = csr_array((np.ones(len(index[0]), np.int32), index), shape) == space.batch

        self.starts: np.ndarray = (dynamics.initial[..., 0] > 0).all(0).numpy(force=True)
        """[S] whether an episode can start there."""
        self.sinks: np.ndarray = np.arange(space.states) == space.own_states
        """[S] where ended episodes stay: the extra state, or else all that no action leaves."""
        if not space.absorbing:
            sources = index[0] % space.states
            self.sinks = np.bincount(sources[sources != index[1]], minlength=space.states) == 0

    def _rows(self, steps: np.ndarray, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return (steps % self._steps * self.space.actions + actions) * self.space.states + states

    def allows(
        self, steps: np.ndarray, states: np.ndarray, actions: np.ndarray, successors: np.ndarray
    ) -> np.ndarray:
        return self._possible[self._rows(steps, states, actions), successors]

    def exits(
        self, steps: np.ndarray, states: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many sinks each step may lead to, which one if only one, and whether it may go on."""
        rows = self._rows(steps, states, actions)
        sinks = self.sinks.astype(np.int64)
        count, numbers, others = (
            (self._possible @ weights)[rows]
            for weights in (sinks, sinks * np.arange(len(sinks)), 1 - sinks)
        )
        return count, numbers, others > 0
