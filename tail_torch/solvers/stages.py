"""Dropping seeds as they stop, so that a batch does not pay for its slowest at full width.

This, and each `select` that it needs, pays: without it, 50 seeds of regret matching take 1.7 times
as long on a small gridworld and 1.3 times on the cliff.
"""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.optim import Optimizer

from tail_torch.solvers.referee import OF_EACH_SEED, Referee
from tail_torch.tabular.space import select_seeds


def stages(whole: Referee) -> Iterator[tuple[Referee, Tensor]]:
    """A referee and a game for the seeds still running, with their places in the stage before."""
    running = whole.running
    while whole.round < whole.iterations and running.any():
        stage = _Stage(whole)
        yield stage, running.nonzero()[:, 0]
        stage.hand_back()
        running = stage.running


def narrow(optimizer: Optimizer, seeds: Tensor) -> nn.Parameter:
    """Go on with only the `seeds` of the optimizer's one parameter, and return its replacement."""
    (group,) = optimizer.param_groups
    (whole,) = group["params"]
    part, state = nn.Parameter(select_seeds(whole.detach(), seeds)), optimizer.state.pop(whole, {})
    group["params"] = [part]
    optimizer.state[part] = {name: select_seeds(value, seeds) for name, value in state.items()}
    return part


class _Stage(Referee):
    """Stands in for the referee of the `whole` batch, until half of its own seeds have stopped."""

    def __init__(self, whole: Referee):
        vars(self).update(vars(whole))
        self._whole, self._seeds = whole, whole.running.nonzero()[:, 0]
        self.game = whole.game.select(self._seeds)
        for name in OF_EACH_SEED:
            setattr(self, name, select_seeds(getattr(whole, name), self._seeds))

    def hand_back(self) -> None:
        self._whole.round = self.round
        if self.game is not self._whole.game:  # Or else the two share their tensors.
            for name in OF_EACH_SEED:
                getattr(self._whole, name)[self._seeds] = getattr(self, name)

    def _is_over(self) -> bool:
        return 2 * int(self.running.sum()) <= len(self.running)

    def _report_standing(self) -> None:
        self.hand_back()
        self._whole._report_standing()
