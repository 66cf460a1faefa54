"""What an environment's make-up says about the table that it publishes."""

from typing import Any

import gymnasium

from tail_torch.envs.gym.stepping import Env, layers

TRANSPARENT = {
    "gymnasium.wrappers.common": (
        "TimeLimit OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics"
    ),
    "gymnasium.wrappers.rendering": (
        "RenderCollection RecordVideo HumanRendering AddWhiteNoise ObstructView"
    ),
    "seals.base_envs": "ExposePOMDPStateWrapper",
}
"""The wrappers that change neither transitions nor rewards, by their modules."""
READ_THEIR_TABLES = "gymnasium.envs.toy_text.", "seals."
"""The modules whose classes play by looking up the table that they publish."""
PLAYING = "step", "reset", "transition", "reward", "initial_state", "obs_from_state"


def is_unaltered(env: Env) -> bool:
    """Whether no wrapper, subclass or attribute stands between the table's class and the player."""
    *wrappers, inner = layers(env)
    for wrapper in wrappers:
        if type(wrapper).__name__ not in TRANSPARENT.get(type(wrapper).__module__, "").split():
            return False
    shown = [inner.observation_space, getattr(inner, "state_space", None)]
    return (
        env.observation_space in shown
        and env.action_space == inner.action_space
        and not any(_is_replaced(layer, name) for layer in layers(env) for name in PLAYING)
        and all(len(_definitions(inner, name)) <= 1 for name in PLAYING)
        and not getattr(inner, "fickle_passenger", False)  # Taxi's table leaves it out.
    )


def reads_its_table(env: Env) -> bool:
    methods = [getattr(env.unwrapped, name, None) for name in (*PLAYING, "terminal")]
    modules = [getattr(method, "__module__", "") for method in methods if callable(method)]
    return all(module.startswith(READ_THEIR_TABLES) for module in modules)


def _is_replaced(layer: Env, name: str) -> bool:
    return name in vars(layer) and callable(getattr(type(layer), name, None))


def _definitions(env: Env, name: str) -> list[Any]:
    own = [vars(kind).get(name) for kind in type(env).__mro__ if kind is not gymnasium.Env]
    methods = filter(callable, own)
    return [method for method in methods if not getattr(method, "__isabstractmethod__", False)]
