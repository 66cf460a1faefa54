"""A task: an environment drawn for a batch of seeds, with what only the evaluator may see."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tail_torch.errors import InputError, require, require_count, require_memory, require_number
from tail_torch.io.episodes import Episodes
from tail_torch.monitor import Monitor
from tail_torch.protocols import Learner, Lesson, Policy, Task, checked_seeds
from tail_torch.randomness import Streams, generator
from tail_torch.result import Scores
from tail_torch.simulator import Simulator
from tail_torch.tabular.dynamics import Dynamics, stack_transitions
from tail_torch.tabular.mdp import MDP
from tail_torch.tabular.planning import plan
from tail_torch.tabular.sampling import Player, Sampler
from tail_torch.tabular.space import Space
from tail_torch.trajectories import Trajectories

if TYPE_CHECKING:
    from tail_torch.envs import Gym


class Environment(Protocol):
    def draw(self, stream: np.random.Generator) -> MDP:
        """The MDP of one seed. Returning one object every time lets the seeds share it."""


@dataclass(frozen=True)
class TabularTask(Task):
    """Whatever is not known of a task is None: with a log alone, all but the first two."""

    space: Space
    seeds: Sequence[int]
    dynamics: Dynamics | None = None
    player: Player | None = None
    """Plays episodes. A task may have this and no `dynamics`."""
    rewards: Tensor | None = None
    """A table."""
    scored_player: Callable[[Tensor, int, Streams], tuple[Trajectories, np.ndarray]] | None = None
    """Without `rewards`: a player that also gives the episodes' returns [B, episodes]."""
    expert: Tensor | None = None
    """A policy."""
    state_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None
    grid: np.ndarray | None = None
    """The first seed's map, if the states are its cells."""
    gym: "Gym | None" = None
    """The Gymnasium task that it stands for, if any."""
    spaces: Mapping[str, Any] | None = None
    """That task's "observation" and "action" spaces, described."""

    def streams(self, purpose: str) -> Streams:
        return Streams(self.seeds, purpose, self.space.device)

    def simulator(self) -> Simulator[Trajectories]:
        if self.player is None:
            raise InputError("this task has no environment to play episodes in")
        return Simulator(self.player, self.streams("simulator"))

    def noisy_expert(self, noise: float) -> Tensor | None:
        """The expert, taking a uniformly random action with probability `noise`."""
        require_number("demos.noise", noise, 0, 1)
        if self.expert is None or noise == 0:
            return self.expert
        return self.space.table(self.expert).lerp_(self.space.uniform, noise)

    def demonstrate(self, count: int, noise: float = 0) -> Trajectories:
        """Draw `count` of the expert's trajectories for each seed."""
        require_count("demos.count", count)
        expert = self.noisy_expert(noise)
        if expert is None or self.player is None:
            reason = (
                ". A Gymnasium task has one only if it publishes a table that describes it as it "
                "is played, with its wrappers"
            )
            raise InputError(
                "this task has no expert to draw demonstrations from: set demos.path"
                + (reason if self.gym else "")
            )
        return self.player(expert, count, self.streams("demonstrations"))

    def encode(self, episodes: Episodes, check_dynamics: bool = True) -> Trajectories:
        from tail_torch.io.encoding import encode

        demos = encode(episodes, self, check_dynamics)
        padded = not self.space.absorbing and (episodes.lengths < self.space.horizon).any()
        if padded and demos.lengths is None:  # Nothing else tells their steps from the padding.
            lengths = torch.tensor(episodes.lengths, device=self.space.device)
            return replace(demos, lengths=lengths.expand(self.space.batch, -1))
        return demos

    def decode(self, demos: Trajectories, run: int = 0) -> Episodes:
        from tail_torch.io.encoding import decode

        return decode(demos, self, run)

    def lesson(
        self,
        demos: Trajectories,
        learner: Learner,
        monitor: Monitor,
        groups: ArrayLike | None,
        noise: float,
    ) -> Lesson:
        from tail_torch.tabular.lesson import TabularLesson

        own = TabularLesson(self, demos, learner, monitor, groups, noise)
        return Lesson(own.demos, own.access, own.scoring, own.review)

    def evaluate(self, policy: Policy, noise: float = 0) -> Scores:
        from tail_torch.tabular.evaluation import Evaluator
        from tail_torch.tabular.policy import TabularPolicy

        if not isinstance(policy, TabularPolicy):
            raise InputError("the policy is no table, and this task is tabular")
        return Evaluator(self, noise).evaluate(policy.table(self)).scores


def _shapes(mdp: MDP) -> list[object]:
    tables = mdp.transitions, mdp.rewards, mdp.expert, mdp.features
    return [mdp.horizon, mdp.absorbing, *(getattr(table, "shape", None) for table in tables)]


def draw_task(
    environment: Environment,
    seeds: Iterable[int] = (0,),
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float64,
) -> TabularTask:
    """Draw the environment's MDP for each seed, and batch them."""
    seeds = checked_seeds(seeds)
    first = environment.draw(generator(seeds[0], "environment"))
    require(isinstance(first, MDP), f"{type(environment).__name__}.draw must return an MDP")
    sizes = len(seeds), first.horizon, first.states, first.actions, first.absorbing
    # This refuses what cannot fit, before more is drawn.
    space = Space(*sizes, dtype, device, stationary=len(first.transitions) == 1)
    mdps = [first]
    for seed in seeds[1:]:
        mdps.append(environment.draw(generator(seed, "environment")))
        if mdps[1] is first:
            mdps.pop()
            break
        require(
            _shapes(mdps[-1]) == _shapes(first),
            f"seeds {seeds[0]} and {seed} draw MDPs of different sizes",
        )
        if len(mdps) == 2 and not first.transitions.is_sparse:
            require_memory(3 * len(seeds) * first.transitions.nbytes, f"{len(seeds):,} dense MDPs")

    def stacked(part: str) -> Tensor:
        parts = torch.stack([getattr(mdp, part) for mdp in mdps]).to(device, dtype)
        return parts.expand(len(seeds), *parts.shape[1:])

    def table(part: str) -> Tensor | None:
        if getattr(first, part) is None:
            return None
        steps = stacked(part)
        return space.empty(steps.shape[1]).copy_(steps).expand(space.shape)

    if first.features is not None:
        space = replace(space, features=stacked("features"), feature_names=first.feature_names)
    transitions = stack_transitions(space, [mdp.transitions for mdp in mdps])
    dynamics = Dynamics(stacked("initial")[..., None].contiguous(), transitions)
    rewards, expert = table("rewards"), table("expert")
    if expert is None and rewards is not None:
        expert, _ = plan(dynamics, rewards)
    return TabularTask(
        space,
        seeds,
        dynamics,
        Sampler(dynamics),
        rewards,
        expert=expert,
        state_names=first.state_names,
        action_names=first.action_names,
        grid=first.grid,
        spaces=getattr(first, "spaces", None),
    )
