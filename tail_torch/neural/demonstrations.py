"""From a scripted expert's or a file's episodes to the transitions that a learner gets."""

from typing import Any

import gymnasium
import numpy as np

from tail_torch.errors import require, require_count
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, locate
from tail_torch.neural.actions import Actions, actions_of
from tail_torch.neural.evaluation import MakeEnv, play
from tail_torch.neural.experts import Actor
from tail_torch.neural.simulator import observation_width
from tail_torch.neural.transitions import Transitions
from tail_torch.randomness import generator


def record(make_env: MakeEnv, expert: Actor, count: int, seed: int) -> Episodes:
    """`count` whole episodes of `expert`, without their rewards."""
    played = list(play(make_env, expert, count, generator(seed, "demonstrations")))
    return Episodes(
        source="the expert's episodes",
        ids=range(count),
        lengths=np.array([len(episode.actions) for episode in played]),
        states=np.concatenate([episode.observations[:-1] for episode in played]),
        actions=np.concatenate([episode.actions for episode in played]),
        final_states=np.array([episode.observations[-1] for episode in played]),
        has_final=np.ones(count, dtype=bool),
        endings=np.array([ENDED if episode.ended[-1] else CUT_OFF for episode in played]),
    )


def transitions_of(
    episodes: Episodes,
    env: gymnasium.Env[Any, Any],
    length: int | None = None,
    stride: int = 1,
    pairs_only: bool = False,
) -> Transitions:
    """Check `episodes` against `env`, and keep part of each.

    Kept is every `stride`th of the first `length` transitions, counted back from the last of
    them, so that an ending survives. Each weighs as much as the steps that it stands for.
    With `pairs_only`, it does not matter if the file leaves open where the last action led.
    """
    require_count("demos.stride", stride)
    require_count("demos.length", 1 if length is None else length)
    width, actions = observation_width(env), actions_of(env.action_space)
    lengths = episodes.lengths
    owner = np.repeat(np.arange(len(lengths)), lengths)
    times = np.arange(len(owner)) - (lengths.cumsum() - lengths)[owner]
    _check_steps(episodes, width, actions)

    observations = episodes.states.reshape(-1, width).astype(np.float32)
    last = times == lengths[owner] - 1
    finals = episodes.final_states.reshape(-1, width)
    has_final = episodes.has_final & np.isfinite(finals).all(-1)
    successors = np.roll(observations, -1, axis=0)
    successors[last] = np.where(has_final[:, None], finals, 0)[owner[last]]

    # Some recorders mark the time limit as an ending, so an episode that reaches it has not ended.
    limit = env.spec and env.spec.max_episode_steps
    endings = np.where(lengths >= (limit or np.inf), CUT_OFF, episodes.endings)
    kept = lengths if length is None else np.minimum(lengths, length)
    if not pairs_only:
        episodes.refuse_any(
            (endings == UNSTATED) & (kept == lengths),
            "the file does not say whether it ended or was cut off. Add a `terminated` column",
        )
        kept = np.minimum(kept, lengths - ((endings != ENDED) & ~has_final))
        require(kept.any(), f"{episodes.source} holds no step with a next observation")

    ended = last & (endings == ENDED)[owner]
    weights = np.ones(len(times))
    whole = Transitions(
        observations, actions.encode(episodes.actions), successors, ended, owner, times, weights
    )
    to_go = kept[owner] - 1 - times
    part = whole.select((to_go >= 0) & (to_go % stride == 0))
    return part._replace(weights=part.weights * part.spans)


def _check_steps(episodes: Episodes, width: int, actions: Actions) -> None:
    source, states = episodes.source, episodes.states
    require(len(states), f"{source} holds no steps")
    require(
        episodes.state_names is None and episodes.action_names is None,
        f"{source}: the neural learners need numbers, not names, for observations and actions",
    )
    for name, found, wanted in [
        ("an observation", states[0].size, width),
        ("an action", episodes.actions[0].size, int(np.prod(actions.shape))),
    ]:
        require(found == wanted, f"{source}: {name} has {found} numbers; the task's has {wanted}")
    for name, values, valid, rule in [
        ("observation", states, np.isfinite(states.reshape(-1, width)).all(-1), "finite"),
        ("action", episodes.actions, actions.valid(episodes.actions), actions.rule),
    ]:
        if not valid.all():
            row = valid.argmin()
            episode, step = locate(row, episodes.lengths)
            raise episodes.refusal(episode, f"the {name} {values[row]} is not {rule}", step)
