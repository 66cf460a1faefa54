"""The learned model: it forecasts what can be forecast, and counts only as far as it does."""

import gymnasium
import numpy as np
import pytest

import tail_torch as tt
from tail_torch.monitor import Monitor
from tail_torch.neural import NeuralMBTAIL
from tail_torch.neural.evaluation import Agent
from tail_torch.neural.task import VectorTask


class Slider(gymnasium.Env):
    """The action moves a point, and so does noise."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, noise):
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.normal(size=1)
        return self.place, {}

    def step(self, action):
        self.place = self.place + 0.2 * action + self.noise * self.np_random.normal(size=1)
        return self.place, -abs(self.place[0]), False, False, {}


class Latest(Monitor, dict):
    def due(self, done, total):
        return True

    def scalars(self, step, values):
        self.update({name.partition("/")[0]: float(value) for name, value in values.items()})


@pytest.mark.parametrize(("noise", "trust"), [(0, 1), (0.5, 0)])
def test_imagined_steps_count_only_where_the_model_forecasts_well(noise, trust):
    expert = Agent.of_function(lambda place: np.clip(-place, -1, 1))
    task = VectorTask(
        lambda: gymnasium.wrappers.TimeLimit(Slider(noise), 20),
        [0],
        expert=expert,
        episodes=1,
        points=0,
    )
    learner = NeuralMBTAIL(
        steps=1500, warm_up=100, updates=2, model_updates=8, batch=32, cloning_updates=50
    )
    latest = Latest(started=True)
    tt.fit(task, task.demonstrate(2), learner, monitor=latest)
    assert latest["model_trust"] == trust
    assert (latest["model_error"] < 0.1) == (latest["model_error_over_5_steps"] < 0.1) == trust
