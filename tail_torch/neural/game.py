"""The game between a discriminator and a soft actor-critic, played on a replay."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tail_torch.errors import require, require_count, require_number
from tail_torch.monitor import Stateful
from tail_torch.neural.critics import critic_for
from tail_torch.neural.discriminator import Discriminator, absorbing_reward
from tail_torch.neural.policy import Policy
from tail_torch.neural.replay import Replay
from tail_torch.neural.training import Adam, Stream

BATCH = 128
EXPERT_ROWS = 32
"""Of each of the critic's batches, so that it learns where the policy has not yet been."""
REWARD_UPDATES = 4


@dataclass(frozen=True, kw_only=True)
class GameSettings:
    discount: float = 0.99
    """γ."""
    temperature: float = 0.08
    """τ, the price of the policy's KL divergence from uniform."""
    lookahead: int = 2
    """n, the steps of reward in each of the critic's targets."""
    penalty: float = 2.0
    """The weight of the discriminator's roughness."""
    anchor: float = 2.0
    """The weight of the policy's cloning loss on the demonstrated steps.

    Without it the policy outlives a poor expert, since w is highest where that expert has been.
    """
    rate: float = 2e-3
    """Adam's step size; the discriminator's is half of it."""
    updates: int = 24
    """Of the critic in each round; the policy gets half as many."""

    def __post_init__(self) -> None:
        for name in ("discount", "temperature", "penalty", "anchor", "rate"):
            require_number(f"algo.{name}", getattr(self, name))
        require(self.discount < 1, f"algo.discount must be below 1, not {self.discount}")
        require_count("algo.lookahead", self.lookahead, most=1000)
        require_count("algo.updates", self.updates, most=1000)


class Game:
    """Both players' networks and optimizers, and one round of updates for each."""

    def __init__(
        self,
        reward: Discriminator,
        policy: Policy,
        replay: Replay,
        settings: GameSettings,
        stream: np.random.Generator,
    ):
        self.reward, self.policy, self.critic = reward, policy, critic_for(policy, stream)
        self.replay, self.settings, self.stream = replay, settings, stream
        self.optimizers = {
            "reward": Adam(reward, settings.rate / 2),
            "policy": Adam(policy, settings.rate),
            "critic": Adam(self.critic, settings.rate),
        }

    def state(self) -> dict[str, Stateful]:
        """All that a checkpoint must hold."""
        state = {name: getattr(self, name) for name in ("reward", "policy", "critic", "replay")}
        state |= {f"{name}_optimizer": adam for name, adam in self.optimizers.items()}
        return state | {"stream": Stream(self.stream)}

    def anneal(self, progress: float) -> None:
        for optimizer in self.optimizers.values():
            optimizer.anneal(progress)

    def improve_reward(self) -> dict[str, float]:
        """Ascend f − penalty · roughness, with the whole replay as the learner's side."""
        replay, shape = self.replay, (REWARD_UPDATES, BATCH)
        experts = self.reward.pairs(replay.table, replay.draw_expert(shape, self.stream))
        learners = self.reward.pairs(replay.table, replay.draw_own(shape, self.stream))
        for expert, learner in zip(experts, learners, strict=True):
            payoff = self.reward.payoff(expert, learner)
            roughness = self.reward.roughness(expert, learner, self.stream)
            self.optimizers["reward"].descend(self.settings.penalty * roughness - payoff)
        return {"objective": payoff.item(), "roughness": roughness.item()}

    def improve_policy(self) -> dict[str, float]:
        """Fit the critic to one Bellman backup of itself, while the policy climbs its soft value.

        The targets stay fixed for the round, which does the work of a target network.
        """
        replay, updates = self.replay, self.settings.updates
        rows = np.hstack(
            [
                replay.draw_demonstrated((updates, EXPERT_ROWS), self.stream),
                replay.draw_simulated((updates, BATCH - EXPERT_ROWS), self.stream),
            ]
        )
        absorbing = absorbing_reward(*replay.ending_rates())
        targets = self.backup(rows.ravel(), absorbing).view(rows.shape)
        observations = self.policy.standardise(replay.table.observations[rows])
        actions = targets.new_tensor(replay.table.actions[rows])
        for update in range(updates):
            values = self.critic(observations[update], actions[update])
            error = functional.huber_loss(values, targets[update].expand_as(values))
            self.optimizers["critic"].descend(error)
            if update % 2 == 0:
                self.optimizers["policy"].descend(
                    self.policy_loss(observations[update], actions[update])
                )
        return {"critic_loss": error.item(), "absorbing_reward": absorbing}

    def policy_loss(self, observations: Tensor, actions: Tensor) -> Tensor:
        """−V on a whole batch, plus the anchor's cloning loss on its first rows, the expert's."""
        output = self.policy.network(observations)
        cloning = self.policy.actions.cloning_loss(output[:EXPERT_ROWS], actions[:EXPERT_ROWS])
        return self.settings.anchor * cloning - self.soft_value(observations, output).mean()

    def soft_value(self, observations: Tensor, output: Tensor) -> Tensor:
        """V(s) = E_π Q(s, a) − τ KL(π(·|s) ‖ uniform): [N, D] → [N].

        An entropy bonus in place of the KL would pay the policy just for staying alive.
        """
        value, divergence = self.critic.expect(observations, output)
        return value - self.settings.temperature * divergence

    @torch.no_grad()
    def backup(self, rows: np.ndarray, absorbing: float) -> Tensor:
        """Σ_{i<n} γ^i w(s_i, a_i) + γ^n V(s_n) from each of `rows` [N], with the current w.

        After an ending V is `absorbing` / (1 − γ). A cut-off episode goes on in V as usual.
        """
        table, discount = self.replay.table, self.settings.discount
        windows, valid = self.replay.windows(rows, self.settings.lookahead)
        distinct, places = np.unique(windows, return_inverse=True)
        rewards = self.reward(self.reward.pairs(table, distinct))[torch.from_numpy(places)]
        discounts = rewards.new_tensor(valid * discount ** np.arange(valid.shape[1]))

        lengths = valid.sum(1)
        last, forever = rows + lengths - 1, 1 / (1 - discount)
        successors = self.policy.standardise(table.successors[last])
        value = self.soft_value(successors, self.policy.network(successors))
        # No policy earns more or less than this. Unchecked, the critic's errors can run away.
        value = value.clamp(-forever, forever)
        value[torch.from_numpy(table.ended[last])] = absorbing * forever
        return (discounts * rewards).sum(1) + value.new_tensor(discount**lengths) * value
