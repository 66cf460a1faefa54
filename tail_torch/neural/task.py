"""A Gymnasium task without a table: its observations are rows of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from tail_torch.envs.gym.stepping import Played, time_limit
from tail_torch.errors import InputError, require, require_count, require_memory, require_number
from tail_torch.io.archive import save_arrays
from tail_torch.io.episodes import CUT_OFF, Episodes
from tail_torch.monitor import Monitor
from tail_torch.neural.actions import Actions, actions_of
from tail_torch.neural.collector import Collector
from tail_torch.neural.curve import CurveMonitor
from tail_torch.neural.demonstrations import Recordings, check_episodes, demonstrations_of
from tail_torch.neural.evaluation import EPISODES, Agent, Arena, MakeEnv, mean_total
from tail_torch.neural.observations import Observations
from tail_torch.neural.policy import NetworkPolicy
from tail_torch.protocols import Learner, Lesson, Policy, Task
from tail_torch.randomness import Streams, generator
from tail_torch.report.statistics import mean_interval
from tail_torch.result import Fit, Result, Scores, rows
from tail_torch.simulator import Simulator

BYTES_A_NUMBER, BYTES_A_STEP = 64, 400  # In Python's lists, while episodes are recorded.
WITHOUT_ACTIONS = "\nTo imitate the observations alone, use algo=neural_tail algo.actions=false"
CURVE_SHARE = 0.1
"""Of `episodes`, for a point of the learning curve."""


@dataclass(frozen=True)
class VectorTask(Task):
    make_env: MakeEnv
    seeds: Sequence[int]
    device: torch.device | str = "cpu"
    name: str = "the task"
    why_no_table: str = "it has no table"
    expert: Agent | None = None
    expert_returns: np.ndarray | None = None
    """Without an `expert` to play: those of a file's episodes."""
    episodes: int = EPISODES
    """For each value that is reported."""
    points: int = 10
    """Of the learning curve."""

    @cached_property
    def _spaces(self) -> tuple[Observations, Actions, float]:
        env = self.make_env()
        return Observations(env.observation_space), actions_of(env.action_space), time_limit(env)

    def streams(self, purpose: str) -> Streams:
        return Streams(self.seeds, purpose, self.device)

    def demonstrate(self, count: int, noise: float = 0) -> Recordings:
        require_count("demos.count", count)
        require(self.expert, f"{self.name} has no built-in expert: set demos.path or demos.expert")
        observed, _, limit = self._spaces
        step = BYTES_A_STEP + BYTES_A_NUMBER * observed.flat.width
        require_memory(count * limit * (step + len(self.seeds) * step / 8), f"demos.count={count}")
        with Arena(self.make_env) as arena:
            play = partial(self._expert_plays, arena, count, noise, "demonstrations")
            return Recordings(
                [arena.episodes(play(seed), "the expert's episodes") for seed in self.seeds]
            )

    def encode(self, episodes: Episodes, check_dynamics: bool = True) -> Recordings:
        observed, actions, limit = self._spaces
        check_episodes(episodes, observed, actions)
        whole = (episodes.endings != CUT_OFF) | (episodes.lengths >= limit)
        returns = np.empty(0) if episodes.returns is None else episodes.returns[whole]
        return Recordings([episodes] * len(self.seeds), returns[np.isfinite(returns)])

    def decode(self, demos: Recordings, run: int = 0) -> Episodes:
        return demos.episodes[run]

    def shown_by(self, demos: Recordings) -> "VectorTask":
        """The task whose expert is whoever gave `demos`."""
        if demos.expert_returns is None:
            return self
        return replace(self, expert=None, expert_returns=demos.expert_returns)

    def admit(self, learner: Learner) -> None:
        require(
            not getattr(learner, "needs_table", True),
            f"{self.name} is not tabular: {self.why_no_table}. "
            "Use algo=neural_tail, or another neural algorithm",
        )

    def lesson(
        self,
        demos: Recordings,
        learner: Learner,
        monitor: Monitor,
        groups: ArrayLike | None,
        noise: float,
    ) -> Lesson:
        self.admit(learner)
        require(groups is None, "abstraction applies only to the tabular algorithms")
        fits = isinstance(demos, Recordings) and len(demos.episodes) == len(self.seeds)
        require(fits, "the demonstrations were made for another task")
        if getattr(learner, "actions", True):
            demos.episodes[0].require_actions(WITHOUT_ACTIONS)
        observed, actions, limit = self._spaces
        plays = learner.transitions == "simulator"
        shown = demonstrations_of(demos, observed, actions, limit, not plays, self.device)
        training, judge = Arena(self.make_env), self.shown_by(demos)
        collector = Collector(training.steppers(len(self.seeds) * plays), observed, actions)
        curve = CurveMonitor(monitor, self.seeds, self.points, self._quick_values, collector)

        def review(result: Result) -> Fit:
            training.close()
            scores, visited = judge._scores(result.policy, noise)
            scores |= {"steps": torch.tensor(0).expand(len(self.seeds))} | result.scores(
                len(self.seeds)
            )
            scores["episodes"] = torch.tensor(
                collector.episodes if plays else [0] * len(self.seeds)
            )
            scores["demonstrations"] = torch.tensor(list(map(len, demos.episodes)))
            scores["demonstrated_steps"] = torch.tensor(
                [own.lengths.sum() for own in demos.episodes]
            )
            scores["transitions"] = shown.steps.demonstrated.sum(1).long()
            files = {
                "curve.csv": curve.finish(result.steps or 0, scores),
                "occupancy.npz": partial(_save_visits, self.seeds, visited),
            }
            if result.reward is not None:
                files["reward.npz"] = result.reward.save
            return Fit(
                result.policy,
                rows(self.seeds, scores),
                [],
                result.reward,
                visited,
                files | dict(result.files),
            )

        simulator = Simulator(collector, self.streams("simulator")) if plays else None
        return Lesson(shown, simulator, curve, review)

    def evaluate(self, policy: Policy, noise: float = 0) -> Scores:
        observed, actions, _ = self._spaces
        if not isinstance(policy, NetworkPolicy):
            raise InputError(f"the policy is no network, and {self.name} is not tabular")
        require(
            policy.observed.width == observed.width
            and policy.actions.flat.space == actions.flat.space,
            f"the policy was learned with other observations or actions than those of {self.name}",
        )
        return self._scores(policy, noise)[0]

    def _scores(self, policy: NetworkPolicy, noise: float) -> tuple[Scores, list[Episodes]]:
        """The normalised value is 0 for random actions and 1 for the expert."""
        values, floors, ceilings, visited = [], [], [], []
        known = self.expert_returns is not None and len(self.expert_returns)
        with Arena(self.make_env) as arena:
            for seed in self.seeds:
                played = arena.play(_greedy(policy, seed), self.episodes, seed)
                visited.append(arena.episodes(played, "the policy's episodes"))
                values.append(mean_interval([episode.total for episode in played]))
                chance = Agent.random(self._spaces[1], generator(seed, "random"))
                floors.append(mean_total(arena.play(chance, self.episodes, seed)))
                if self.expert:
                    ceilings.append(
                        mean_total(
                            self._expert_plays(arena, self.episodes, noise, "evaluation", seed)
                        )
                    )
                else:
                    ceilings.append(float(np.mean(self.expert_returns)) if known else np.nan)  # type: ignore[arg-type]
        estimates, floor, ceiling = (
            torch.from_numpy(np.array(own)) for own in (values, floors, ceilings)
        )
        value = estimates[:, 0]
        return {
            "value": value,
            "value_interval": estimates[:, 1:],
            "random_value": floor,
            "expert_value": ceiling,
            "value_gap": ceiling - value,
            "normalised_value": ((value - floor) / (ceiling - floor)).where(
                ceiling > floor, np.nan
            ),
        }, visited

    def _quick_values(self, policy: NetworkPolicy) -> list[float]:
        count = max(round(CURVE_SHARE * self.episodes), 1)
        with Arena(self.make_env) as arena:
            return [
                mean_total(arena.play(_greedy(policy, seed), count, seed, "curve"))
                for seed in self.seeds
            ]

    def _expert_plays(
        self, arena: Arena, count: int, noise: float, purpose: str, seed: int
    ) -> list[Played]:
        require_number("demos.noise", noise, 0, 1)
        assert self.expert is not None
        noisy = self.expert.with_noise(
            noise, self._spaces[1], generator(seed, f"noise in {purpose}")
        )
        return arena.play(noisy, count, seed, purpose)


def _greedy(policy: NetworkPolicy, seed: int) -> Agent:
    """The policy of `seed`; for a seed that was not trained, the first."""
    run = list(policy.seeds).index(seed) if seed in policy.seeds else 0
    return Agent(
        lambda running: policy.act_on_rows([own.observations[-1] for own in running], run=run)
    )


def _save_visits(seeds: Sequence[int], visited: Sequence[Episodes], path: Path) -> None:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(episodes, name) for episodes in visited], dtype=np.float32)
        for name in ("states", "actions")
    }
    save_arrays(
        path, arrays | {"seeds": seeds, "lengths": [episodes.lengths for episodes in visited]}
    )
