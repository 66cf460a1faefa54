"""The transition tables that Gymnasium's toy-text tasks and seals' tabular tasks publish."""

from typing import Any

import gymnasium
import numpy as np

from tail_torch.envs.gym.spaces import Numbering
from tail_torch.errors import InputError, require
from tail_torch.tabular.mdp import MDP, sparse_transitions
from tail_torch.tabular.space import MAX_ACTIONS, MAX_STATES


def read_table(env: gymnasium.Env[Any, Any], horizon: int) -> MDP | None:
    """The environment's MDP, if it publishes one that is true of it."""
    inner: Any = env.unwrapped
    # A wrapper that changes a space, like Taxi's fickle passenger, is not reflected in the table.
    if (
        env.observation_space != inner.observation_space
        or env.action_space != inner.action_space
        or getattr(inner, "fickle_passenger", False)
    ):
        return None
    if hasattr(inner, "transition_matrix") and hasattr(inner, "initial_state_dist"):
        return _from_matrices(inner, horizon)
    if hasattr(inner, "P") and hasattr(inner, "initial_state_distrib"):
        return _from_lists(inner, horizon)
    return None


def _from_lists(env: Any, horizon: int) -> MDP:
    """`P[s][a]` lists (probability, next, reward, terminated)."""
    states = Numbering(env.observation_space, MAX_STATES)
    actions = Numbering(env.action_space, MAX_ACTIONS)
    choices = list(enumerate(actions.elements()))
    try:
        entries = [
            (
                state,
                action,
                states.number(states.numbers(successor)),
                probability,
                reward,
                bool(terminated),
            )
            for state, observation in enumerate(states.elements())
            for action, choice in choices
            for probability, successor, reward, terminated in env.P[observation][choice]
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "P[state][action] must list (probability, next state, reward, terminated) for every "
            f"state and action: {error!r}"
        ) from error
    return _assemble(
        [np.array(column) for column in zip(*entries, strict=True)],
        (states.size, actions.size),
        env.initial_state_distrib,
        horizon,
        state_names=states.names(),
        action_names=actions.names(),
    )


def _from_matrices(env: Any, horizon: int) -> MDP:
    """seals pays `reward_matrix[s]`, `[s, a]` or `[s, a, next]`, and ends in terminal states."""
    matrix = env.transition_matrix
    index = np.unravel_index(np.flatnonzero(matrix != 0), matrix.shape)
    terminal = np.array([env.terminal(state, 0) for state in range(len(matrix))], dtype=bool)
    reward = env.reward_matrix[index[: env.reward_matrix.ndim]]
    return _assemble(
        [*index, matrix[index], reward, terminal[index[2]]],
        matrix.shape[:2],
        env.initial_state_dist,
        horizon,
        getattr(env, "observation_matrix", None),
    )


def _assemble(
    entries: list[np.ndarray],
    sizes: tuple[int, int],
    initial: np.ndarray,
    horizon: int,
    features: np.ndarray | None = None,
    **names: Any,
) -> MDP:
    """Termination belongs to the transition: it leads to an extra state, whichever it names."""
    state, action, successor, probability, reward, terminated = entries
    states, actions = sizes
    require(np.shape(initial) == (states,), f"the start distribution must have {states} entries")
    absorbing = bool(terminated.any())
    rewards = np.zeros((states + absorbing, actions))
    np.add.at(rewards, (state, action), probability.astype(float) * reward)
    index = np.stack([state, action, np.where(terminated, states, successor)])
    if absorbing:
        index = np.column_stack([index, *([states, choice, states] for choice in range(actions))])
        probability, initial = np.append(probability, np.ones(actions)), np.append(initial, 0)
        features = None if features is None else np.pad(features, [(0, 1), (0, 0)])
    transitions = sparse_transitions(list(index), probability, (*rewards.shape, len(rewards)))
    return MDP(transitions, initial, horizon, rewards, None, features, absorbing=absorbing, **names)
