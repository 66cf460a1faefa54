"""The game: max over w in [−1, 1], min over π, of ⟨w, target − d^π⟩."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tail_torch.functional import objective
from tail_torch.numerics import inner, needs_gradient, total
from tail_torch.tabular import planning
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.recursions import Backup
from tail_torch.tabular.space import Space, over_actions, select_seeds


@dataclass(frozen=True)
class Anchor:
    """Holds the learner near a policy: it plays (1 − freedom) · policy + freedom · its choice."""

    policy: Tensor
    freedom: Tensor
    """[B, H, S, 1], from 0 to 1."""

    @classmethod
    def copying(cls, space: Space, counts: Tensor) -> "Anchor":
        """Copy the cells that have counts, and leave the others free."""
        return cls(space.normalise(counts), freedom=1 - over_actions(counts).sign())

    def select(self, seeds: Tensor) -> "Anchor":
        return Anchor(select_seeds(self.policy, seeds), select_seeds(self.freedom, seeds))

    def mix(self, choice: Tensor) -> Tensor:
        return torch.lerp(self.policy, choice, self.freedom)

    def restrict(self, backup: Backup) -> Backup:
        """The backup of the mixed policy, from that of the learner's choice."""
        anchored, freedom = planning.following(self.policy), self.freedom.unbind(1)
        return lambda step, q: anchored(step, q).lerp_(backup(step, q), freedom[step])


class Game:
    """Its value is the least ‖target − d^π‖₁ over the policies that the anchor, if any, allows."""

    def __init__(self, dynamics: Dynamics, target: Tensor, anchor: Anchor | None = None):
        self.dynamics, self.target, self.anchor = dynamics, target, anchor
        self.space = dynamics.space
        self.start = self.space.uniform if anchor is None else anchor.policy
        """Where the policy starts, and what it keeps in cells that it never reaches."""

    def select(self, seeds: Tensor) -> "Game":
        """The game of the seeds at these places, which ascend."""
        if len(seeds) == self.space.batch:
            return self
        anchor = self.anchor and self.anchor.select(seeds)
        return Game(self.dynamics.select(seeds), select_seeds(self.target, seeds), anchor)

    def occupancy(self, choice: Tensor) -> Tensor:
        policy = choice if self.anchor is None else self.anchor.mix(choice)
        return planning.occupancy(self.dynamics, policy)

    def objective(self, reward: Tensor, occupancy: Tensor) -> Tensor:
        return objective(reward, self.target, occupancy)

    def backward(self, reward: Tensor, backup: Backup) -> tuple[Tensor, Tensor]:
        """The backward recursion as the policy player sees it, without gradients."""
        if self.anchor is not None:
            backup = self.anchor.restrict(backup)
        return planning.backward(self.dynamics, reward, backup)

    @torch.no_grad()
    def best_response(self, reward: Tensor) -> Tensor:
        """An optimal choice for `reward`. It is constant between ties, so it has no gradient."""
        q, values = self.backward(reward, planning.maximising)
        return planning.greedy(q, values if self.anchor is None else q.amax(-1, True))

    def upper_bound(self, occupancy: Tensor) -> Tensor:
        """On the game's value, from any policy's occupancy: ‖target − d‖₁."""
        return total((self.target - occupancy).abs_())

    def lower_bound(self, reward: Tensor) -> Tensor:
        """On the game's value, from any w in the box: ⟨w, target⟩ − V*(w)."""
        anchor = () if self.anchor is None else (self.anchor.policy, self.anchor.freedom)
        dynamics = self.dynamics.initial, self.dynamics.transitions.probabilities
        if needs_gradient(reward, *anchor, *dynamics):  # V* moves as the best response's value.
            return self.objective(reward, self.occupancy(self.best_response(reward)))
        _, values = self.backward(reward, planning.maximising)
        return inner(reward, self.target) - planning.start_value(self.dynamics, values)

    def policy(self, occupancy: Tensor) -> Tensor:
        """The policy that has this occupancy."""
        return self.space.normalise(occupancy, self.start)
