"""The transition tables that Gymnasium's toy-text tasks and seals' tabular tasks publish."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tail_torch.envs.gym.faithful import is_unaltered, reads_its_table
from tail_torch.envs.gym.numbering import Numbering, describe_spaces, features_of
from tail_torch.envs.gym.probe import Outcomes, plays_as
from tail_torch.envs.gym.stepping import Env
from tail_torch.errors import InputError, require
from tail_torch.tabular.mdp import MDP, sparse_transitions
from tail_torch.tabular.space import MAX_ACTIONS, MAX_STATES


class PublishedMDP(MDP):
    spaces: Mapping[str, Any]
    """The environment's, so that a policy takes its observations and gives its actions."""


def read_table(env: Env, horizon: int) -> MDP | None:
    """The environment's MDP, if it publishes one that is true of the task as it is played."""
    inner: Any = env.unwrapped
    if hasattr(inner, "transition_matrix") and hasattr(inner, "initial_state_dist"):
        read = _from_matrices
    elif hasattr(inner, "P") and hasattr(inner, "initial_state_distrib"):
        read = _from_lists
    else:
        return None
    if not is_unaltered(env):
        return None
    mdp, outcomes = read(inner, horizon)
    mdp.spaces = describe_spaces(env.observation_space, env.action_space)
    return mdp if reads_its_table(env) or plays_as(env, mdp, outcomes) else None


def _from_lists(env: Any, horizon: int) -> tuple[PublishedMDP, Outcomes]:
    """`P[s][a]` lists (probability, next, reward, terminated)."""
    states = Numbering(env.observation_space, MAX_STATES)
    actions = Numbering(env.action_space, MAX_ACTIONS)
    choices, end = list(enumerate(actions.elements())), states.size
    try:
        entries = [
            (state, action, end if ends else states.number(states.numbers(after)), chance, reward)
            for state, observation in enumerate(states.elements())
            for action, choice in choices
            for chance, after, reward, ends in env.P[_key(observation)][_key(choice)]
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "P[state][action] must list (probability, next state, reward, terminated) for every "
            f"state and action: {error!r}"
        ) from error
    outcomes = Outcomes(*map(np.array, zip(*entries, strict=True)))
    features, feature_names = features_of(states)
    return _assemble(
        outcomes,
        (states.size, actions.size),
        env.initial_state_distrib,
        horizon,
        features,
        state_names=states.names(),
        action_names=actions.names(),
        feature_names=feature_names,
    ), outcomes


def _key(element: Any) -> Any:
    return tuple(element.ravel().tolist()) if isinstance(element, np.ndarray) else element


def _from_matrices(env: Any, horizon: int) -> tuple[PublishedMDP, Outcomes]:
    """seals pays `reward_matrix[s]`, `[s, a]` or `[s, a, next]`, and ends in terminal states."""
    matrix = env.transition_matrix
    state, action, successor = index = np.unravel_index(np.flatnonzero(matrix != 0), matrix.shape)
    terminal = np.array([env.terminal(own, 0) for own in range(len(matrix))], dtype=bool)
    successor = np.where(terminal[successor], len(matrix), successor)
    reward = env.reward_matrix[index[: env.reward_matrix.ndim]]
    outcomes = Outcomes(state, action, successor, matrix[index], reward)
    features = getattr(env, "observation_matrix", None)
    mdp = _assemble(outcomes, matrix.shape[:2], env.initial_state_dist, horizon, features)
    return mdp, outcomes


def _assemble(
    outcomes: Outcomes,
    sizes: tuple[int, int],
    initial: np.ndarray,
    horizon: int,
    features: np.ndarray | None,
    **names: Any,
) -> PublishedMDP:
    """Termination belongs to the transition: it leads to an extra state, whichever it names."""
    state, action, successor, probability, reward = outcomes
    states, actions = sizes
    require(np.shape(initial) == (states,), f"the start distribution must have {states} entries")
    absorbing = bool((successor == states).any())
    rewards = np.zeros((states + absorbing, actions))
    np.add.at(rewards, (state, action), probability.astype(float) * reward)
    index = np.stack([state, action, successor])
    if absorbing:
        index = np.column_stack([index, *([states, choice, states] for choice in range(actions))])
        probability, initial = np.append(probability, np.ones(actions)), np.append(initial, 0)
        features = None if features is None else np.pad(features, [(0, 1), (0, 0)])
    transitions = sparse_transitions(list(index), probability, (*rewards.shape, len(rewards)))
    return PublishedMDP(
        transitions, initial, horizon, rewards, None, features, absorbing=absorbing, **names
    )
