"""One network class of your own, first on a tabular task and then on one without a table."""

from functools import partial

import gymnasium
from torch import Tensor, nn

import tail_torch as tt
from tail_torch import neural


class Residual(nn.Module):
    """Any module will do that is built from (inputs, outputs) and acts on the last axis."""

    def __init__(self, inputs: int, outputs: int, width: int = 64):
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.block = nn.Sequential(nn.SiLU(), nn.Linear(width, width))
        self.last = nn.Sequential(nn.SiLU(), nn.Linear(width, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.first(inputs)
        return self.last(hidden + self.block(hidden))


def with_a_table() -> None:
    task = tt.make_task(tt.envs.Gridworld(size=6))
    demos = task.demonstrate(3)
    tables = tt.fit(task, demos, tt.TAIL(iterations=100))
    print("gridworld, value gap with tables:", tables.runs[0]["value_gap"])

    solver = tt.solvers.Gradient(reward=Residual, policy=Residual)
    networks = tt.fit(task, demos, tt.TAIL(iterations=100, solver=solver))
    print("gridworld, value gap with networks:", networks.runs[0]["value_gap"])


def without_a_table() -> None:
    make_env = partial(gymnasium.make, "CartPole-v1")
    episodes = neural.record(make_env, neural.EXPERTS["CartPole-v1"], count=1, seed=0)
    learner = neural.NeuralTAIL(steps=2000, reward=Residual, policy=Residual)
    policy = learner.fit(make_env(), episodes, stride=5)
    print("CartPole, return:", neural.mean_return(make_env, policy.act_on_batch, seed=0))

    policy.save("outputs/own_network.npz")
    loaded = neural.load_policy("outputs/own_network.npz", network=Residual)
    print("CartPole, return after loading:", neural.mean_return(make_env, loaded.act_on_batch, 0))


if __name__ == "__main__":
    with_a_table()
    without_a_table()
