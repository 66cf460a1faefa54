"""Environments in worker processes: the same steps, and failures that say what happened."""

import multiprocessing
import os

import gymnasium
import pytest

from tail_torch.envs.gym.copies import Workers
from tail_torch.errors import InputError

JOB = (
    "algo=neural_tail algo.steps=200 algo.updates=2 algo.cloning_updates=5 seeds=3 "
    "env=gym env.id=CartPole-v1 env.horizon=30 demos.count=1 evaluation.episodes=2"
)


def test_workers_change_no_result_and_leave_with_the_run(train):
    here, there = train(JOB, "here"), train(f"{JOB} workers=2", "there")
    assert there.code == 0, there.err
    assert there.result["runs"] == here.result["runs"]
    assert not multiprocessing.active_children()


def test_a_failing_task_and_a_lost_worker_are_told_apart():
    def make():
        def act(action):
            if action == 1:
                os._exit(1)
            raise LookupError("no such gear")

        return gymnasium.wrappers.TransformAction(gymnasium.make("CartPole-v1"), act, None)

    with Workers(make, [0], 4) as workers:
        assert workers.call("reset", {0: 7})[0].running
        with pytest.raises(RuntimeError, match="LookupError: no such gear"):
            workers.call("step", {0: 0})
        with pytest.raises(InputError, match="has stopped"):
            workers.call("step", {0: 1})


@pytest.mark.parametrize("job", ["algo=bc workers=2", f"{JOB} workers=-1"])
def test_workers_that_cannot_be_used_are_refused(train, job):
    train(job).assert_refused("workers")
