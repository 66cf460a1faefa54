"""What all solvers of the game share: averages, the certificate, stopping and reports."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from tail_torch.errors import require_count, require_number
from tail_torch.game import Game
from tail_torch.monitor import Monitor, Stateful
from tail_torch.numerics import reading_is_free
from tail_torch.randomness import Streams
from tail_torch.result import Result

CHECK_EVERY = 10
OF_EACH_SEED = "mean_reward", "mean_occupancy", "kept", "upper", "lower", "running", "rounds_played"


@dataclass(frozen=True)
class Solver(ABC):
    iterations: int = 500
    tolerance: float = 0.0
    """Stop once the duality gap is at most this × H; with 0, run every iteration."""

    def __post_init__(self) -> None:
        require_count("iterations", self.iterations)
        require_number("tolerance", self.tolerance)

    @abstractmethod
    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result: ...


class Referee:
    """Counts a solver's rounds, and keeps the best bounds on the game's value.

    A seed stops once its duality gap, upper − lower, is at most `tolerance` × H: its result is
    then frozen, whatever the rest of the batch still does.

    Args:
        power: round t weighs t^power in the averages; with None they are the latest play.
        keep_best: return the best policy checked, average or latest, not the last average.
    """

    def __init__(
        self,
        game: Game,
        monitor: Monitor,
        solver: Solver,
        power: int | None = 0,
        keep_best: bool = False,
    ):
        self.game, self.monitor, self.iterations = game, monitor, solver.iterations
        self.limit = solver.tolerance * game.space.horizon
        self.power, self.keep_best = power, keep_best
        self.mean_reward, self.mean_occupancy, self.kept = (game.space.zeros() for _ in range(3))
        self.upper = game.target.new_full((game.space.batch,), torch.inf)
        self.lower = torch.zeros_like(self.upper)
        self.running = torch.ones_like(self.upper, dtype=torch.bool)
        self.rounds_played = torch.zeros_like(self.upper, dtype=torch.int64)
        self.weight = torch.zeros((), dtype=torch.float64, device="cpu")
        self.round = 0

    def rounds(self, **state: Tensor | Stateful) -> Iterator[int]:
        """Count rounds until all seeds have stopped; `state` is the solver's, for checkpoints."""
        own = {name: getattr(self, name) for name in (*OF_EACH_SEED, "weight")}
        first = self.round
        name = f"iterations-after-{first}" if first else "iterations"
        for index in self.monitor.loop(name, self.iterations - first, **own, **state):
            self.round = first + index
            looks = reading_is_free(self.running) or self.round % CHECK_EVERY == 0
            if looks and self._is_over():
                return
            self.round += 1
            yield self.round
        self.round = self.iterations

    @torch.no_grad()
    def record(
        self, reward: Tensor, occupancy: Tensor, objective: Tensor, lower: Tensor | None = None
    ) -> None:
        """Take in a round's play, with a `lower` bound on the game's value if one came free."""
        self.rounds_played += self.running
        share, weight = 1.0, self.weight.numpy()
        if self.power is not None:
            weight += self.round**self.power
            share = self.round**self.power / float(weight)
        shares = self.running.to(occupancy.dtype).mul_(share).view(-1, 1, 1, 1)
        self.mean_reward.lerp_(reward, shares)
        self.mean_occupancy.lerp_(occupancy, shares)
        if lower is not None:
            self._raise_lower(lower)
        if self.round % CHECK_EVERY == 0 and (self.limit or self.keep_best):
            self._check(reward, occupancy)
        if self.monitor.due(self.round, self.iterations):
            self.monitor.scalars(self.round, {"game/objective": objective})
            self._report_standing()

    @torch.no_grad()
    def finish_if_matched(self, occupancy: Tensor, objective: Tensor) -> None:
        """Stop the seeds whose `occupancy` is the target: the reward's gradient is zero."""
        rounding = 64 * torch.finfo(occupancy.dtype).eps * self.game.space.horizon
        if reading_is_free(objective):  # Its size nearly always settles it, and spares a pass.
            sizes = zip(objective.tolist(), self.running.tolist(), strict=True)
            if not any(running and abs(size) <= rounding for size, running in sizes):
                return
        upper = self.game.upper_bound(occupancy)
        matched = self.running & (upper <= rounding)
        self._keep(matched, occupancy, upper)
        self.running &= ~matched

    @torch.no_grad()
    def result(self) -> Result:
        occupancy, gap = self._standing()
        last = int(self.rounds_played.max())
        if not self.monitor.due(last, self.iterations):
            self._report(last, occupancy, gap)
        self.monitor.picture("reward", self.mean_reward)
        self.monitor.picture("estimate", self.game.target)
        return Result(
            self.game.policy(occupancy),
            self.rounds_played,
            self.game.upper_bound(occupancy),
            gap,
            converged=gap <= self.limit if self.limit else None,
            reward=self.mean_reward,
            occupancy=occupancy,
        )

    @torch.no_grad()
    def consider(self, occupancy: Tensor) -> None:
        """Keep `occupancy` where it improves on the one kept, and stop the seeds that are done."""
        upper = self.game.upper_bound(occupancy)
        self._keep(self._replaces(upper), occupancy, upper)
        if self.limit:
            self.running &= self.upper - self.lower > self.limit

    def _is_over(self) -> bool:
        return not self.running.any()

    def _report_standing(self) -> None:
        self._report(self.round, *self._standing())

    def _check(self, reward: Tensor, occupancy: Tensor) -> None:
        self._raise_lower(self.game.lower_bound(self.mean_reward))
        if self.keep_best:
            self._raise_lower(self.game.lower_bound(reward))
            self.consider(occupancy)
        self.consider(self.mean_occupancy)

    def _standing(self) -> tuple[Tensor, Tensor]:
        """The occupancy that would be returned now, and its duality gap. Changes nothing."""
        if not self.running.any():
            return self.kept, (self.upper - self.lower).clamp_min(0)
        upper = self.game.upper_bound(self.mean_occupancy)
        lower = self.game.lower_bound(self.mean_reward).maximum(self.lower)
        replaced = self._replaces(upper)
        gap = upper.where(replaced, self.upper) - lower.where(self.running, self.lower)
        return self.mean_occupancy.where(replaced.view(-1, 1, 1, 1), self.kept), gap.clamp_min(0)

    def _replaces(self, upper: Tensor) -> Tensor:
        return self.running & (upper < self.upper) if self.keep_best else self.running

    def _keep(self, seeds: Tensor, occupancy: Tensor, upper: Tensor) -> None:
        self.kept.lerp_(occupancy, seeds.view(-1, 1, 1, 1).to(occupancy.dtype))
        self.upper.copy_(upper.where(seeds, self.upper))

    def _raise_lower(self, lower: Tensor) -> None:
        torch.where(self.running, lower.maximum(self.lower), self.lower, out=self.lower)

    def _report(self, step: int, occupancy: Tensor, gap: Tensor) -> None:
        distance = self.game.upper_bound(occupancy)
        self.monitor.scalars(step, {"game/duality_gap": gap, "game/estimate_distance": distance})
        self.monitor.policy("iterations", step, self.game.policy(occupancy))
