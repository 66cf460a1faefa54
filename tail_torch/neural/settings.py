"""Every setting of the adversarial neural learners, in one place."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple

from torch import nn

from tail_torch.errors import require, require_choice, require_count, require_number
from tail_torch.models.networks import MLP, NetworkFactory, NormedMLP, SmoothMLP, require_factory
from tail_torch.neural import losses
from tail_torch.neural.actions import Actions, Choices
from tail_torch.neural.discriminators import Blueprint, Discriminator

LEAST = {"steps": 2, "cloning_updates": 0}


class Pace(NamedTuple):
    """How far and how fast a critic looks. For choices its mean over actions is exact, so it can
    afford more of both."""

    discount: float
    follows: float
    """How far its running average moves on every fourth update."""
    huber: float
    """Its errors beyond this count linearly."""
    haste: float
    """Multiplies the step sizes."""
    least_ahead: int


FOR_CHOICES, FOR_AMOUNTS = Pace(0.995, 0.3, 1.0, 2.5, 10), Pace(0.98, 0.08, 10.0, 1.0, 3)


@dataclass(frozen=True, kw_only=True)
class Settings:
    steps: int = 30_000
    """The budget of environment steps. Every step that learning takes counts."""
    warm_up: int = 500
    """Random steps, which start the replay and help to scale the observations."""
    batch: int = 128
    actions: bool = True
    """Whether it sees the expert's actions. If not, a step is judged by where it led."""

    reward: NetworkFactory = MLP
    discriminator: Callable[[Blueprint], nn.Module] = Discriminator
    loss: losses.Loss | None = losses.bounded_difference
    form: losses.Form = losses.bounded
    absorbing: bool = True
    """Whether an ending enters a state with a reward of its own. If not, rewards stop there."""
    penalty: float = 1.0
    """The gradient penalty's least weight. It rises while the sides are too easily told apart."""
    reward_rate: float = 7e-4
    reward_updates: int = 4
    """In each round."""

    critic: NetworkFactory = NormedMLP
    critics: int = 2
    discount: float | None = None
    """γ. Left out, it is the one that suits the kind of action."""
    lookahead: int | None = None
    """The steps of reward in each of the critic's targets. Left out, it follows the `Tempo`."""
    decay: float = 0.2
    """AdamW's, on the critic. It keeps the weights small, so that they stay quick to change."""
    optimism: float = 0.0
    """The weight of the policy's value in the critic's loss, which it then overrates."""
    expert_share: float = 0.25
    """Of each of the critic's batches, so that it learns where the policy has not yet been."""
    rate: float = 1e-3
    """Adam's step size for the critic and the policy."""
    updates: int = 40
    """Of the critic in each round; the policy gets half as many."""

    policy: NetworkFactory = SmoothMLP
    cloning_updates: int = 1000
    """Of the clone that is rolled out, and that a policy for amounts starts from."""
    jitter: float = 0.2
    """For amounts: the noise on the scaled observations that are cloned."""
    anchor: float = 0.36
    """The weight of the policy's cloning loss, for 50 demonstrated steps."""
    exploration: float = 0.4
    """For amounts: the noise on actions, in units of the demonstrated actions' spread."""
    inertia: float = 0.4
    """For amounts: the price of moving away from the policy's own recent average."""
    temperature: float = 0.08
    """For choices: the price of the policy's KL divergence from uniform."""

    def __post_init__(self) -> None:
        check_fields(self)
        if self.discount is not None:
            require_number("algo.discount", self.discount)
            require(self.discount < 1, f"algo.discount must be below 1, not {self.discount}")
        if self.lookahead is not None:
            require_count("algo.lookahead", self.lookahead, most=100_000)
        for name in "discriminator", "form", *["loss"] * (self.loss is not None):
            require(
                callable(getattr(self, name)),
                f"algo.{name} must be a function: give its _target_ with _partial_: true",
            )

    def jitter_for(self, actions: Actions) -> float:
        """None for choices: it would blur the boundaries between them, which an expert hugs."""
        return 0 if isinstance(actions, Choices) else self.jitter

    def pace(self, actions: Actions) -> Pace:
        usual = FOR_CHOICES if isinstance(actions, Choices) else FOR_AMOUNTS
        return usual if self.discount is None else usual._replace(discount=self.discount)


def check_fields(settings: object) -> None:
    """Refuse what does not fit the type of its field."""
    for field in fields(settings):  # type: ignore[arg-type]
        name, value = f"algo.{field.name}", getattr(settings, field.name)
        if field.type is float:
            require_number(name, value, most=0.9 if field.name.endswith("share") else math.inf)
        elif field.type is int:
            most = math.inf if field.name in ("steps", "iterations") else 100_000
            require_count(name, value, LEAST.get(field.name, 1), most)
        elif field.type is bool:
            require_choice(name, value, (True, False))
        elif field.type == NetworkFactory:
            require(
                value is not None,
                f"{name} must be a network, since there is no table: use {field.name}=mlp",
            )
            require_factory(name, value)
