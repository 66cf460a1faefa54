"""A learned model of the task, as one more source of the critic's batches."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from tail_torch.io.archive import save_state
from tail_torch.models.networks import NetworkFactory
from tail_torch.neural.policy_player import PolicyPlayer
from tail_torch.neural.replay import Lookahead, Replay
from tail_torch.neural.settings import Settings
from tail_torch.neural.stacked import Descent, Stacked
from tail_torch.neural.steps import Steps
from tail_torch.neural.weights import stored
from tail_torch.randomness import Streams

HELD_OUT, SEVERAL = 40, 5
"""The latest steps, which the model has not yet been trained on, and a longer forecast's length."""
MEMORY = 0.9
"""Of the held-out errors' running means, from round to round."""
USELESS_ERROR = 0.6
"""The relative error at which imagined steps no longer count."""


class Model(nn.Module):
    """network(s, a) → the change of s in units of its usual size, and the log-odds of ending."""

    unit: Tensor
    errors: Tensor

    def __init__(self, factory: NetworkFactory, sample: Steps, streams: Streams):
        super().__init__()
        batch, _, width = sample.observations.shape
        self.network = Stacked(factory, width + sample.actions.shape[-1], width + 1, streams)
        changes = (sample.successors - sample.observations) * (1 - sample.ended[..., None])
        self.register_buffer("unit", changes.square().mean(1, True).sqrt() + 0.01)
        # For one step and for several: the squared error, and that of forecasting no change.
        self.register_buffer("errors", changes.new_ones(2, 2, batch))

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(torch.cat([observations, actions], -1))
        return observations.addcmul(outputs[..., :-1], self.unit), outputs[
            ..., -1
        ] - 4  # Endings are rare.

    def loss(self, steps: Steps) -> Tensor:
        successors, log_odds = self(steps.observations, steps.actions)
        errors = (successors - steps.successors) / self.unit
        change = functional.huber_loss(errors, torch.zeros_like(errors), reduction="none").mean(-1)
        ending = functional.binary_cross_entropy_with_logits(
            log_odds, steps.ended, reduction="none"
        )
        return (change * (1 - steps.ended) + ending).mean(-1)

    @torch.no_grad()
    def examine(self, ahead: Lookahead) -> None:
        """Forecast real runs of steps from their starts and actions, and note the errors."""
        steps, valid = ahead.steps, ahead.taken * (1 - ahead.steps.ended)
        start = forecast = steps.observations[:, :, 0]
        errors = []
        for index in range(valid.shape[-1]):
            forecast, _ = self(forecast, steps.actions[:, :, index])
            misses = (torch.stack([forecast, start]) - steps.successors[:, :, index]) / self.unit
            errors.append((misses.square().mean(-1) * valid[..., index]).mean(-1))
        self.errors.lerp_(torch.stack([errors[0], errors[-1]]), 1 - MEMORY)

    def relative_errors(self) -> Tensor:
        """[2, B] over one step and several: 0 is exact, and 1 no better than no change."""
        return self.errors[:, 0] / self.errors[:, 1].clamp_min(1e-12)

    def save(self, path: Path) -> None:
        inputs = self.network.inputs
        networks = [stored(network, inputs) for network in self.network.unstacked()]
        save_state(path, {"models": networks, "unit": self.unit})


@dataclass
class Imagination:
    """Trains `model` on the replay, and plays the policy in it."""

    model: Model
    share: float
    """Of each of the critic's batches."""
    updates: int
    rate: float

    def __post_init__(self) -> None:
        self._optimizer = Descent(self.model, self.rate)
        self.state = {"model": self.model, "model_optimizer": self._optimizer}

    def improve(self, settings: Settings, replay: Replay) -> dict[str, Tensor]:
        self.model.examine(replay.lookahead(replay.latest_rows(HELD_OUT), SEVERAL))
        size, shown = settings.batch, settings.actions / 32
        steps = replay.steps(replay.mixed_rows("model's rows", self.updates, size, shown))
        for start in range(0, self.updates * size, size):
            self._optimizer.descend(self.model.loss(steps.part(slice(start, start + size))))
        one, several = self.model.relative_errors()
        return {
            "model_error": one,
            "model_error_over_5_steps": several,
            "model_trust": self.trust(),
        }

    def trust(self) -> Tensor:
        """[B] the weight of an imagined step beside a real one."""
        return (2 - 2 * self.model.relative_errors()[0] / USELESS_ERROR).clamp(0, 1)

    def lookahead(
        self, settings: Settings, replay: Replay, actor: PolicyPlayer, size: int, within: Tensor
    ) -> Lookahead:
        """`size` runs for each of the critic's updates, half from demonstrated observations.

        Half of either kind begin one noisy step away, so that the critic learns how to come back.
        Errors compound, so a run is half as long as the real ones, whose steps `within` marks.
        """
        observations = replay.steps(
            replay.mixed_rows("starts", settings.updates, size, 0.5)
        ).observations
        count = observations.shape[1]
        strayed, _ = self.model(observations, actor.draw(observations, "straying"))
        observations = strayed.where(replay.noise.uniform("strays", count, 1) < 0.5, observations)
        steps, halved = [], within[..., ::2]
        for index in range(halved.shape[-1]):
            taken = actor.draw(observations, f"imagined {index}", index == 0)
            successors, log_odds = self.model(observations, taken)
            zeros = torch.zeros_like(log_odds)
            steps.append(Steps(observations, taken, successors, log_odds.sigmoid(), zeros, zeros))
            observations = successors
        spare = within.shape[-1] - len(steps)
        steps += steps[-1:] * spare  # To the shape of the real runs.
        run = Steps(*(torch.stack(fields, 2) for fields in zip(*steps, strict=True)))
        going_on = functional.pad(1 - run.ended[..., :-1], (1, 0), value=1).cumprod(-1)
        going_on *= functional.pad(halved, (0, spare))
        return Lookahead(run, going_on, self.trust()[:, None].expand(-1, count))
