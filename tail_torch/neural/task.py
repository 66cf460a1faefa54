"""A Gymnasium task without a table: its observations are rows of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from tail_torch.envs.gym.copies import Copies, Workers
from tail_torch.envs.gym.stepping import time_limit
from tail_torch.errors import require, require_count, require_memory
from tail_torch.io.archive import save_arrays
from tail_torch.io.episodes import CUT_OFF, Episodes
from tail_torch.monitor import Monitor
from tail_torch.neural.actions import Actions, actions_of
from tail_torch.neural.collector import Collector
from tail_torch.neural.curve import CurveMonitor
from tail_torch.neural.demonstrations import Recordings, check_episodes, demonstrations_of
from tail_torch.neural.evaluation import EPISODES, Agent, Arena, MakeEnv
from tail_torch.neural.observations import Observations
from tail_torch.neural.policy import NetworkPolicy
from tail_torch.neural.scoring import Judge
from tail_torch.protocols import Learner, Lesson, Policy, Task, needs_table
from tail_torch.randomness import Streams
from tail_torch.result import Fit, Result, Scores, rows
from tail_torch.simulator import Simulator
from tail_torch.tabular.policy import TabularPolicy

BYTES_A_NUMBER, BYTES_A_STEP = 64, 400  # In Python's lists, while episodes are recorded.
MOST_WORKERS = 256
WITHOUT_ACTIONS = "\nTo imitate the observations alone, use algo=neural_tail algo.actions=false"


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
    workers: int = 0
    """Processes that step the seeds' copies of the task during learning; with 0, this one does."""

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
            expert_plays = self._judge(noise).expert_plays
            played = (expert_plays(arena, count, seed, "demonstrations") for seed in self.seeds)
            return Recordings([arena.episodes(own, "the expert's episodes") for own in played])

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
            not needs_table(learner),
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
        judge, runs = self.shown_by(demos)._judge(noise), range(len(self.seeds) * plays)
        require_count("workers", self.workers, least=0, most=MOST_WORKERS)
        training = (
            Workers(self.make_env, runs, self.workers)
            if self.workers
            else Copies(self.make_env, runs)
        )
        collector = Collector(training, len(runs), observed, actions)
        curve = CurveMonitor(monitor, self.seeds, self.points, judge.quick_values, collector)

        def review(result: Result) -> Fit:
            training.close()
            scores, visited = judge.scores(result.policy)
            counts = {
                "steps": [result.steps or 0] * len(self.seeds),
                "episodes": collector.episodes or [0] * len(self.seeds),
                "demonstrations": [len(own) for own in demos.episodes],
                "demonstrated_steps": [own.lengths.sum() for own in demos.episodes],
                "transitions": shown.weights.count_nonzero(1).tolist(),
            }
            scores |= result.scores(len(self.seeds))
            scores |= {name: torch.tensor(own, device="cpu") for name, own in counts.items()}
            files = dict(result.files)
            files["curve.csv"] = curve.finish(result.steps or 0, scores)
            files["occupancy.npz"] = partial(_save_visits, self.seeds, visited)
            return Fit(result.policy, rows(self.seeds, scores), [], result.reward, visited, files)

        simulator = Simulator(collector, self.streams("simulator")) if plays else None
        return Lesson(shown, simulator, curve, review)

    def evaluate(self, policy: Policy, noise: float = 0) -> Scores:
        observed, actions, _ = self._spaces
        require(
            not isinstance(policy, TabularPolicy),
            f"the policy is a table, and {self.name} is not tabular",
        )
        if isinstance(policy, NetworkPolicy):
            same = (
                policy.observed.width == observed.width
                and policy.actions.flat.space == actions.flat.space
            )
            require(
                same,
                f"the policy was learned with other observations or actions than {self.name}'s",
            )
        return self._judge(noise).scores(policy)[0]

    def _judge(self, noise: float) -> Judge:
        return Judge(
            self.make_env,
            self._spaces[1],
            self.seeds,
            self.episodes,
            self.expert,
            noise,
            self.expert_returns,
        )


def _save_visits(seeds: Sequence[int], visited: Sequence[Episodes], path: Path) -> None:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(episodes, name) for episodes in visited], dtype=np.float32)
        for name in ("states", "actions")
    }
    save_arrays(
        path, arrays | {"seeds": seeds, "lengths": [episodes.lengths for episodes in visited]}
    )
