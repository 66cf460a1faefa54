"""The two players and the critic between them, and one round of updates for each.

A round touches only tensors on the run's device, and no shape in it depends on the data.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from tail_torch.monitor import Stateful
from tail_torch.neural.critics import backup, critic_for, last_successors
from tail_torch.neural.demonstrations import Demonstrations
from tail_torch.neural.discriminators import SCORE_LIMIT, Blueprint
from tail_torch.neural.losses import absorbing_score
from tail_torch.neural.model import Imagination
from tail_torch.neural.noise import Noise
from tail_torch.neural.replay import Lookahead, Replay
from tail_torch.neural.stacked import Descent, Stacked
from tail_torch.neural.steps import Steps, join
from tail_torch.randomness import Streams

if TYPE_CHECKING:
    from tail_torch.neural.learners import NeuralAIL

Figures = dict[str, Tensor]
"""A number for each seed, by its name in TensorBoard."""
import json
import os

X = json.loads(os.environ.get("XP", "{}"))


class Players:
    def __init__(
        self,
        settings: "NeuralAIL",
        demos: Demonstrations,
        policy: Stacked,
        replay: Replay,
        imagination: Imagination | None,
        streams: Streams,
    ):
        self.settings, self.policy, self.replay = settings, policy, replay
        self.imagination = imagination
        self.actions, self.noise = demos.actions, Noise(streams.child("noise"))
        width, rewards = demos.observed.width, streams.child("reward")
        self.critic = critic_for(
            settings.critic,
            width,
            demos.actions,
            settings.critics,
            streams.child("critic"),
            settings.temperature,
        )
        self.discriminator = settings.discriminator(
            Blueprint(
                lambda inputs: Stacked(settings.reward, inputs, 1, rewards),
                width,
                demos.actions.width if settings.actions else None,
                settings.discount,
                self._log_policy,
            )
        )
        self.optimizers = {
            "policy": Descent(policy, settings.rate * X.get("prate", 1)),
            "critic": Descent(self.critic, settings.rate),
        }
        if settings.loss is not None:
            self.optimizers["reward"] = Descent(self.discriminator, settings.reward_rate)
        if imagination is not None:
            self.optimizers["model"] = imagination.optimizer

        limits = settings.form(demos.weights.new_tensor([-SCORE_LIMIT, SCORE_LIMIT]))
        self._unit = limits.abs().max()
        self._least, self._most = (limits / self._unit / (1 - settings.discount)).unbind()
        if not settings.absorbing:
            self._least = self._least.clamp_max(0)
        self._expert_ending_rate = demos.steps.ended.sum(1) / demos.weights.sum(1)
        # Each demonstrated step is evidence, so more of them hold the policy more firmly.
        self._anchor = settings.anchor * (demos.steps.demonstrated.sum(1) / 50) ** X.get(
            "apow", 0.5
        )
        shown = demos.steps.demonstrated[..., None] / demos.steps.demonstrated.sum(1)[:, None, None]
        centred = demos.steps.actions - (demos.steps.actions * shown).sum(1, True)
        self.spread = (centred.square() * shown).sum(1).mean(-1).sqrt().clamp_min(0.2)
        self.usual = (demos.steps.actions * shown).sum(1, True)
        self.spreads = (centred.square() * shown).sum(1, True).sqrt().clamp_min(0.2)
        X["ascale"] = self.spreads ** -X.get("dpow", 0)
        import tail_torch.neural.discriminators as d; d.X["ascale"] = X["ascale"]
        self._anchor = self._anchor / self.spread ** X.get("spow", 2)
        import copy
        self.target = copy.deepcopy(self.critic) if X.get("polyak") else self.critic
        self.pen = demos.weights.new_full((len(demos.weights),), settings.penalty)
        self.slow = copy.deepcopy(policy)
        self.progress = demos.weights.new_zeros(())

    def state(self) -> dict[str, Stateful]:
        """All that a checkpoint must hold."""
        state = {
            name: getattr(self, name) for name in ("discriminator", "policy", "critic", "replay")
        }
        if self.imagination is not None:
            state["model"] = self.imagination.model
        return state | {f"{name}_optimizer": adam for name, adam in self.optimizers.items()}

    def prepare(self, round: int, progress: float) -> None:
        """The host's part of a round."""
        self.noise.redraw(round)
        self.progress.fill_(progress)
        for optimizer in self.optimizers.values():
            optimizer.anneal(progress)

    def update(self, moves: bool = True) -> Figures:
        figures = self.improve_reward()
        with torch.no_grad():
            torch._foreach_lerp_(list(self.slow.parameters()), list(self.policy.parameters()), X.get("rho", 0))
        if self.imagination is not None:
            figures |= self.imagination.improve(self)
        return figures | self.improve_policy(moves)

    def mixed_rows(self, name: str, batches: int, size: int, expert_share: float) -> Tensor:
        """[B, batches, size] rows of the replay, a share of each batch demonstrated."""
        shown = round(expert_share * size) * self.settings.actions
        first, rest = self.noise.uniform(name, batches, size).split([shown, size - shown], -1)
        demonstrated = self.replay.demonstrated_rows(first.flatten(1)).view_as(first)
        return torch.cat([demonstrated, self.replay.own_rows(rest, X.get("crec", 1))], -1)

    def reward(self, scores: Tensor) -> Tensor:
        """Scaled into [−1, 1], so that one set of settings serves every form."""
        return self.settings.form(scores.clamp(-SCORE_LIMIT, SCORE_LIMIT)) / self._unit

    def improve_reward(self) -> Figures:
        """Descend loss + penalty · E‖∇ network‖², with the replay as the learner's side."""
        settings, replay, noise, size = self.settings, self.replay, self.noise, self.settings.batch
        if settings.loss is None:
            return {}
        count = settings.reward_updates * size
        experts = replay.steps(replay.expert_rows(noise.uniform("expert's side", count)))
        if X.get("ejit"):
            experts = experts._replace(
                observations=experts.observations
                + X["ejit"] * noise.normal("ej", *experts.observations.shape[1:])
            )
        learners = replay.steps(
            replay.own_rows(noise.uniform("learner's side", count), X.get("drec", 1))
        )
        mixes = noise.uniform("mix", count, 1)
        for start in range(0, count, size):
            batch = slice(start, start + size)
            expert, learner = experts.part(batch), learners.part(batch)
            loss = settings.loss(*self.discriminator(join(expert, learner)).chunk(2, 1))
            penalty = self.discriminator.penalty(expert, learner, mixes[:, batch])
            self.optimizers["reward"].descend(loss + self.pen * penalty)
        if X.get("sep"):
            self.pen = (self.pen * (0.05 * (-loss.detach() - X["sep"])).exp()).clamp(X.get("pmin", 0.3), 100)
        return {"objective": -loss.detach(), "roughness": penalty.detach(), "pen": self.pen}

    def improve_policy(self, moves: bool = True) -> Figures:
        """Fit the critic to one Bellman backup of itself, while the policy climbs it if it `moves`.

        The targets stay fixed for the round, which does the work of a target network.
        """
        settings = self.settings
        shape = settings.updates, settings.batch
        absorbing = self._absorbing_reward()
        with torch.no_grad():
            ahead = self._lookahead()
            targets = self._targets(ahead, absorbing).unflatten(1, shape)
            weights = ahead.weights.unflatten(1, shape)
            first = ahead.steps.part(0, axis=2)
            observations, actions = (field.unflatten(1, shape) for field in first[:2])
            shown = self.replay.steps(
                self.replay.demonstrated_rows(
                    self.noise.uniform("cloned", (settings.updates + 1) * 16)
                )
            )
            jitter = self.noise.normal("jitter", *shown.observations.shape[1:])
            jittered = shown.observations.add(jitter, alpha=settings.jitter).split(32, 1)
            wanted = shown.actions.split(32, 1)
        for update in range(settings.updates):
            values = self.critic(observations[:, update], actions[:, update])
            errors = functional.huber_loss(
                values,
                targets[:, update, None].expand_as(values),
                reduction="none",
                delta=X.get("delta", 1.0),
            )
            loss = (errors.mean(1) * weights[:, update]).mean(1)
            if settings.optimism:
                output = self.policy(observations[:, update]).detach()
                loss = loss - settings.optimism * self.critic.value(
                    observations[:, update], output
                ).mean((1, 2))
            error = self.optimizers["critic"].descend(loss)
            if X.get("polyak") and update % 4 == 3:
                with torch.no_grad():
                    torch._foreach_lerp_(list(self.target.parameters()), list(self.critic.parameters()), 4 * X["polyak"])
            if moves and update % 2 == 0:
                loss = self._policy_loss(
                    observations[:, update],
                    weights[:, update],
                    jittered[update // 2],
                    wanted[update // 2],
                )
                self.optimizers["policy"].descend(loss)
        return {
            "critic_loss": error,
            "absorbing_reward": absorbing,
            "q": values.detach().mean((1, 2)),
        }

    def _lookahead(self) -> Lookahead:
        """The runs of all the round's batches, one batch after another."""
        settings, imagination = self.settings, self.imagination
        updates, imagined = (
            settings.updates,
            round(imagination.share * settings.batch) if imagination else 0,
        )
        rows = self.mixed_rows(
            "critic's rows", updates, settings.batch - imagined, settings.expert_share
        )
        real = self.replay.lookahead(rows.flatten(1), settings.lookahead)
        if not (imagination and imagined):
            return real

        def side_by_side(*parts: Tensor) -> Tensor:
            return torch.cat([part.unflatten(1, (updates, -1)) for part in parts], 2).flatten(1, 2)

        dreamt = imagination.lookahead(self, updates, imagined)
        return Lookahead(
            Steps(*map(side_by_side, real.steps, dreamt.steps)),
            *map(side_by_side, real[1:], dreamt[1:]),
        )

    def _absorbing_reward(self) -> Tensor:
        reward = self.reward(absorbing_score(self._expert_ending_rate, self.replay.ending_rate()))
        return reward * self.settings.absorbing

    def _targets(self, ahead: Lookahead, absorbing: Tensor) -> Tensor:
        successors, discount = last_successors(ahead), self.settings.discount
        if X.get("tnoise"):
            o = self.policy(successors)
            onward = self.target(
                successors, self.actions.draw(o, self.noise.normal("t", *o.shape[1:]), X["tnoise"])
            )
        else:
            onward = self.target.value(successors, self.policy(successors))
        onward = onward.mean(1) if X.get("mean") else onward.amin(1)
        # No policy earns more or less than this. Unchecked, the critic's errors can run away.
        onward = onward.clamp(self._least, self._most)
        rewards = self.reward(self.discriminator.earned(ahead.steps))
        return backup(ahead, rewards, onward, absorbing / (1 - discount), discount)

    def _policy_loss(
        self, observations: Tensor, weights: Tensor, shown: Tensor, wanted: Tensor
    ) -> Tensor:
        """−V at `observations`, plus the anchor's cloning loss at the demonstrated ones."""
        own, cloned = self.policy(torch.cat([observations, shown], 1)).split(
            [observations.shape[1], shown.shape[1]], 1
        )
        loss = -(self.critic.value(observations, own).mean(1) * weights).mean(1)
        if X.get("prior"):
            loss = loss + X["prior"] * (1 - X.get("pfade", 0) * self.progress) * ((own - self.usual) / self.spreads).square().mean((1, 2))
        if X.get("prox"):
            with torch.no_grad():
                slow = self.slow(observations)
            loss = loss + X["prox"] * ((own - slow) / self.spreads).square().mean((1, 2))
        if X.get("stiff"):
            with torch.no_grad():
                slow = self.slow(observations)
            loss = loss + (X["stiff"] * (own - slow).square() + X["decay"] * own.square()).sum(2).mean(1) / 2
        if X.get("pre"):
            loss = loss + X["pre"] * own.square().mean((1, 2))
        if not self.settings.actions:
            return loss
        return loss + self._anchor * (
            1 - X.get("fade", 0) * self.progress
        ) * self.actions.cloning_loss(cloned, wanted)

    @torch.no_grad()
    def _log_policy(self, steps: Steps) -> Tensor:
        return self.actions.log_density(
            self.policy(steps.observations), steps.actions, self.settings.exploration
        )
