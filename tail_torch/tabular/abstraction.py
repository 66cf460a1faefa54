"""State abstraction: learn on groups of states, and lift the policy back."""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tail_torch.errors import InputError, require
from tail_torch.randomness import Streams
from tail_torch.tabular.dynamics import Dynamics, SparseTransitions
from tail_torch.tabular.mdp import SUM_TOLERANCE
from tail_torch.tabular.sparse import sum_by_key
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import UNOBSERVED, Trajectories

FALSE_ALARM = 0.01  # The most often that a random expert's sound map is reported.


class Ungrouped:
    """In place of an `Abstraction`: the learner works on the states themselves."""

    def __init__(self, task: TabularTask):
        self.original = task

    def task(self, with_dynamics: bool) -> TabularTask:
        return self.original

    def group(self, trajectories: Trajectories) -> Trajectories:
        return trajectories

    def lift(self, values: Tensor) -> Tensor:
        return values

    def contradictions(self, demos: Trajectories) -> list[str]:
        return []


class Abstraction:
    """A map φ_h from states to groups: labels [S], or [H, S] if it changes with the step.

    The states of a group must share the expert's action and, for each action, the chances of
    reaching each group. What the learner needs then grows with the groups, not the states.
    """

    def __init__(self, groups: ArrayLike, task: TabularTask):
        self.original, space = task, task.space
        labels = np.asarray(groups)
        require(
            labels.shape in [(space.own_states,), (space.horizon, space.own_states)],
            f"the abstraction must give a group for each of the {space.own_states} states, or of "
            f"{space.horizon} steps × states; its shape is {list(labels.shape)}",
        )
        require((labels == labels).all(), "the abstraction gives NaN as a group")
        self._labels, numbers = np.unique(labels, return_inverse=True)
        count = len(self._labels)
        # The state after the last step is grouped as at the last step, and the absorbing one alone.
        numbers = np.broadcast_to(numbers.reshape(labels.shape), (space.horizon, space.own_states))
        numbers = np.pad(numbers, [(0, 1), (0, 0)], mode="edge")
        numbers = np.pad(numbers, [(0, 0), (0, int(space.absorbing))], constant_values=count)
        self._groups = torch.from_numpy(numbers).to(space.device)
        self._steps = 1 if labels.ndim == 1 else space.horizon
        self.space = replace(
            space,
            states=count + space.absorbing,
            stationary=space.stationary and labels.ndim == 1,
            features=None,
            feature_names=None,
        )

    def task(self, with_dynamics: bool) -> TabularTask:
        """The task on groups, as a learner sees it."""
        dynamics, player = self.original.dynamics, self.original.player

        def play(policy: Tensor, count: int, streams: Streams) -> Trajectories:
            assert player is not None
            return self.group(player(self.lift(policy), count, streams))

        grouped = self._dynamics(dynamics) if dynamics and with_dynamics else None
        return TabularTask(self.space, self.original.seeds, grouped, player and play)

    def group(self, trajectories: Trajectories) -> Trajectories:
        states = trajectories.states
        steps = torch.arange(states.shape[-1], device=states.device)
        groups = self._groups[steps, states].int().masked_fill_(states == UNOBSERVED, UNOBSERVED)
        return replace(trajectories, space=self.space, states=groups)

    def lift(self, values: Tensor) -> Tensor:
        """Each state gets its group's values: [B, H or 1, groups, K] → [B, H or 1, S, K]."""
        batch, steps, _, width = values.shape
        steps, states = max(steps, self._steps), self.original.space.states
        lifted = values.new_empty(steps, batch, width, states).permute(1, 0, 3, 2)  # As a table.
        groups = self._groups[:steps, :, None].expand(lifted.shape)
        return torch.gather(values.expand(-1, steps, -1, -1), 2, groups, out=lifted)

    def contradictions(self, demos: Trajectories) -> list[str]:
        """A sentence on the states whose demonstrated actions are not those of their group."""
        space, counts = demos.space, demos.counts()
        own, pooled = (
            space.normalise(counts),
            space.normalise(self.lift(self.group(demos).counts())),
        )
        evidence = (counts.xlogy(own) - counts.xlogy(pooled)).sum(-1)
        if ((counts > 0).sum(-1) > 1).any():
            # A random expert's states differ by chance, but n·KL(own ‖ true) exceeds x with a
            # probability of at most (n + 1)^(A − 1) exp(−x) (the method of types).
            visits = counts.sum(-1)
            evidence -= (space.actions - 1) * visits.log1p()
            evidence -= math.log(int(visits.count_nonzero()) / FALSE_ALARM)
        clashes = int((evidence > 0).sum())
        if not clashes:
            return []
        seed, step, state = map(int, np.unravel_index(int(evidence.argmax()), evidence.shape))
        excess = (own - pooled)[seed, step, state]
        states = self.original.state_names or range(space.states)
        actions = self.original.action_names or range(space.actions)
        return [
            f"The demonstrations contradict the abstraction in {clashes:,} cells (step, state). At "
            f"step {step}, state {states[state]} takes the action {actions[int(excess.argmax())]}, "
            f"where others of its group {self._labels[int(self._groups[step, state])]} take "
            f"{actions[int(excess.argmin())]}."
        ]

    def _dynamics(self, dynamics: Dynamics) -> Dynamics:
        """Each group moves as its states do; a map that does not preserve that is refused."""
        old, new = dynamics.space, self.space
        steps = 1 if new.stationary else new.horizon
        places, successors, probabilities = [], [], []
        for step in range(steps):
            rows, successor, probability = dynamics.transitions.entries(step)
            here, there = self._groups[step], self._groups[step + 1]
            by_state, chance = sum_by_key(
                rows * new.states + there[successor], probability.double()
            )
            rows, successor = by_state // new.states, by_state % new.states
            group = here[rows % old.states]
            keys = (rows // old.states * new.states + group) * new.states + successor
            merged, mean = sum_by_key(keys, chance / torch.bincount(here)[group])
            wrong = (mean[torch.searchsorted(merged, keys)] - chance).abs() > SUM_TOLERANCE
            if wrong.any() and step + 1 < new.horizon:  # Where the last step leads is never used.
                raise InputError(
                    f"the abstraction does not preserve the transitions: at step {step}, the "
                    f"states of group {self._labels[int(group[wrong][0])]} reach group "
                    f"{[*self._labels, 'end'][int(successor[wrong][0])]} with unequal chances"
                )
            places.append(merged // new.states + step * new.batch * new.actions * new.states)
            successors.append(merged % new.states)
            probabilities.append(mean.to(new.dtype))
        starts = dynamics.initial.double()
        initial = starts.new_zeros(new.batch, new.states, 1).index_add_(1, self._groups[0], starts)
        entries = map(torch.cat, (places, successors, probabilities))
        return Dynamics(initial.to(new.dtype), SparseTransitions(new, steps, *entries))
