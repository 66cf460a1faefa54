"""The gradient solver's players: a module that yields a table, and its optimizer."""

from torch import Tensor, nn

from tail_torch.optim import BoxGradient, SimplexGradient


class Table(nn.Module):
    def __init__(self, values: Tensor):
        super().__init__()
        self.values = nn.Parameter(values)

    def forward(self) -> Tensor:
        return self.values


def reward_player(game, network, rate, streams):
    table = Table(game.space.zeros())
    return table, BoxGradient(table.parameters(), rate or 1, maximize=True, optimistic=True)


def policy_player(game, network, rate, streams):
    table = Table(game.space.table(game.start))
    return table, SimplexGradient(table.parameters(), rate or 1, optimistic=True)
