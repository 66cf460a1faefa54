"""A learner's run: demonstrations in, then a policy, its true return and its files out."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import gymnasium
import torch
from gymnasium.wrappers import RecordEpisodeStatistics
from torch import Tensor

from tail_torch.envs.gym.environment import Gym
from tail_torch.errors import InputError, require, require_memory
from tail_torch.io.demonstrations import read_episodes, write_episodes
from tail_torch.io.episodes import Episodes
from tail_torch.models.networks import NetworkFactory
from tail_torch.monitor import Monitor, Stateful
from tail_torch.neural.actions import actions_of
from tail_torch.neural.demonstrations import record, transitions_of
from tail_torch.neural.evaluation import mean_return, random_actor, with_noise
from tail_torch.neural.experts import EXPERTS, Actor
from tail_torch.neural.policy import Policy, load_policies, save_policies
from tail_torch.neural.simulator import Simulator, observation_width
from tail_torch.neural.transitions import Transitions
from tail_torch.randomness import generator
from tail_torch.runs.settings import DemoSettings, Outcome

BYTES_A_STEP = 400
"""Python's overhead on each step while an episode is recorded."""


class Learner:
    """The two ways to start a neural algorithm: `fit` from Python, and the command's."""

    pairs_only: ClassVar[bool] = False
    """Whether it ignores where the demonstrated actions led."""

    def learn(
        self,
        demos: Transitions,
        simulator: Simulator,
        seed: int,
        device: torch.device | str,
        monitor: Monitor,
    ) -> tuple[Policy, int]:
        """The final policy, and the iterations that it took."""
        raise NotImplementedError

    def fit(
        self,
        env: gymnasium.Env[Any, Any],
        episodes: Episodes,
        *,
        length: int | None = None,
        stride: int = 1,
        seed: int = 0,
        device: torch.device | str = "cpu",
    ) -> Policy:
        """Imitate every `stride`th of the first `length` transitions of each episode."""
        demos = transitions_of(episodes, env, length, stride, self.pairs_only)
        return self.learn(demos, Simulator(env, seed), seed, device, Monitor())[0]

    def run_without_table(
        self,
        env: Gym,
        demos: DemoSettings,
        seeds: list[int],
        device: torch.device,
        monitor: Monitor,
    ) -> Outcome:
        episodes = _demonstrations(env, demos, seeds)
        runs, policies = [], {}
        for seed in seeds:
            with RecordEpisodeStatistics(env.make(), buffer_length=5) as task:
                assert isinstance(task, RecordEpisodeStatistics)
                kept = transitions_of(
                    episodes[seed], task, demos.length, demos.stride, self.pairs_only
                )
                simulator, watcher = Simulator(task, seed), _SeedMonitor(monitor, seed, task)
                policies[seed], iterations = self.learn(kept, simulator, seed, device, watcher)
            spent = {"steps": simulator.steps, "episodes": simulator.episodes}
            expert = None if demos.path else _expert(env, demos.noise, seed, "evaluation")
            scores = _scores(env, policies[seed], expert, seed)
            runs.append(scores | spent | {"iterations": iterations, "transitions": kept.size})

        def save(folder: Path) -> None:
            save_policies(folder / "policy.npz", policies)
            if demos.save and demos.path is None:
                for seed in seeds:
                    name = "demos.csv" if len(seeds) == 1 else f"demos-{seed}.csv"
                    write_episodes(folder / name, episodes[seed])

        return Outcome(runs, save)


def evaluate_saved(
    path: Path | str,
    env: Gym,
    seeds: Iterable[int],
    noise: float = 0.0,
    network: NetworkFactory | None = None,
) -> list[dict[str, Any]]:
    """Score each seed's saved policy in `env`; for a seed that was not trained, the first."""
    policies = load_policies(path, network)
    first = next(iter(policies.values()))
    with env.make() as task:
        fits = observation_width(task) == first.width and task.action_space == first.actions.space
    require(fits, f"{path} was learned with other observations or actions than those of {env.id}")
    return [
        _scores(env, policies.get(seed, first), _expert(env, noise, seed, "evaluation"), seed)
        for seed in seeds
    ]


def _demonstrations(env: Gym, demos: DemoSettings, seeds: list[int]) -> dict[int, Episodes]:
    if demos.path is not None:
        return dict.fromkeys(seeds, read_episodes(demos.path))
    with env.make() as task:
        size = demos.count * len(seeds) * ((task.spec and task.spec.max_episode_steps) or 1)
        require_memory(
            size * (BYTES_A_STEP + 32 * observation_width(task)), f"demos.count={demos.count}"
        )
    episodes = {}
    for seed in seeds:
        expert = _expert(env, demos.noise, seed, "demonstrations")
        if expert is None:
            raise InputError(
                f"{env.id} needs demos.path: scripted experts exist for {', '.join(EXPERTS)}"
            )
        episodes[seed] = record(env.make, expert, demos.count, seed)
    return episodes


def _expert(env: Gym, noise: float, seed: int, purpose: str) -> Actor | None:
    if env.id not in EXPERTS:
        return None
    with env.make() as task:
        actions = actions_of(task.action_space)
    return with_noise(EXPERTS[env.id], noise, actions, generator(seed, f"noise in {purpose}"))


def _scores(env: Gym, policy: Policy, expert: Actor | None, seed: int) -> dict[str, Any]:
    """A row of `result.json`. The normalised value is 0 for random actions and 1 for the expert."""
    value = mean_return(env.make, policy.act_on_batch, seed)
    floor = mean_return(env.make, random_actor(policy.actions, generator(seed, "random")), seed)
    scores = {"seed": seed, "value": value, "random_value": floor}
    if expert is not None:
        ceiling = mean_return(env.make, expert, seed)
        scores |= {"expert_value": ceiling, "value_gap": ceiling - value}
        if ceiling > floor:
            scores["normalised_value"] = (value - floor) / (ceiling - floor)
    return scores


class _SeedMonitor(Monitor):
    """Keeps one seed's checkpoints and curves apart, and adds the true return to its curves."""

    def __init__(self, monitor: Monitor, seed: int, task: RecordEpisodeStatistics[Any, Any]):
        self._monitor, self._suffix, self._returns = monitor, f"seed-{seed}", task.return_queue

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterable[int]:
        return self._monitor.loop(f"{name}-{self._suffix}", total, **state)

    def due(self, done: int, total: int) -> bool:
        return self._monitor.due(done, total)

    def scalars(self, step: int, values: Mapping[str, Tensor | float]) -> None:
        if self._returns:
            values = {**values, "training_return": fmean(self._returns)}
        self._monitor.scalars(step, {f"{name}/{self._suffix}": values[name] for name in values})
