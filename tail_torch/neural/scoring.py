"""A policy's figures in a task without a table. This is the only reader of its rewards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tail_torch.envs.gym.stepping import Played, Stepper
from tail_torch.errors import require, require_number
from tail_torch.io.episodes import Episodes
from tail_torch.neural.actions import Actions
from tail_torch.neural.evaluation import Agent, Arena, MakeEnv, mean_total
from tail_torch.neural.policy import NetworkPolicy
from tail_torch.protocols import Policy
from tail_torch.randomness import generator
from tail_torch.report.statistics import mean_interval
from tail_torch.result import Scores

CURVE_SHARE = 0.1
"""Of `episodes`, for a point of the learning curve."""


@dataclass(frozen=True)
class Judge:
    make_env: MakeEnv
    actions: Actions
    seeds: Sequence[int]
    episodes: int
    expert: Agent | None
    noise: float
    expert_returns: np.ndarray | None

    def __post_init__(self) -> None:
        require_number("demos.noise", self.noise, 0, 1)

    def scores(self, policy: Policy) -> tuple[Scores, list[Episodes]]:
        """And the policy's episodes. The normalised value is 0 for chance and 1 for the expert."""
        figures, visited = [], []
        with Arena(self.make_env) as arena:
            for seed in self.seeds:
                played = arena.play(self._greedy(policy, seed), self.episodes, seed)
                visited.append(arena.episodes(played, "the policy's episodes"))
                chance = Agent.random(self.actions, generator(seed, "random"))
                by_chance = mean_total(arena.play(chance, self.episodes, seed))
                estimate = mean_interval([episode.total for episode in played])
                figures.append([*estimate, by_chance, self._expert_value(arena, seed)])
        value, low, high, floor, ceiling = torch.from_numpy(np.array(figures)).T
        return {
            "value": value,
            "value_interval": torch.stack([low, high], 1),
            "random_value": floor,
            "expert_value": ceiling,
            "value_gap": ceiling - value,
            "normalised_value": (value - floor) / (ceiling - floor).where(ceiling > floor, np.nan),
        }, visited

    def quick_values(self, policy: Policy) -> list[float]:
        count = max(round(CURVE_SHARE * self.episodes), 1)
        with Arena(self.make_env) as arena:
            played = (
                arena.play(self._greedy(policy, seed), count, seed, "curve") for seed in self.seeds
            )
            return list(map(mean_total, played))

    def expert_plays(self, arena: Arena, count: int, seed: int, purpose: str) -> list[Played]:
        assert self.expert is not None
        stream = generator(seed, f"noise in {purpose}")
        return arena.play(
            self.expert.with_noise(self.noise, self.actions, stream), count, seed, purpose
        )

    def _expert_value(self, arena: Arena, seed: int) -> float:
        if self.expert:
            return mean_total(self.expert_plays(arena, self.episodes, seed, "evaluation"))
        known = self.expert_returns
        return float(known.mean()) if known is not None and len(known) else np.nan

    def _greedy(self, policy: Policy, seed: int) -> Agent:
        """The policy of `seed`; for a seed that was not trained, the first."""
        run = list(policy.seeds).index(seed) if seed in policy.seeds else 0
        flat = self.actions.flat

        def act(running: Sequence[Stepper]) -> list[object]:
            rows = [stepper.observations[-1] for stepper in running]
            if isinstance(policy, NetworkPolicy):
                return policy.act_on_rows(rows, run=run)
            advised = policy.act(np.array(rows), len(running[0].actions), run=run)  # By columns.
            numbers = np.reshape(advised, (len(rows), -1))
            fits = numbers.dtype.kind in "iuf" and numbers.shape[1] == flat.width
            require(
                fits and self.actions.valid(numbers).all(),
                f"the policy's action {advised[0]!r} is not in {flat.space}",
            )
            return list(map(flat.element, numbers))

        return Agent(act)
