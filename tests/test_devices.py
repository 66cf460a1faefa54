"""What a CPU can show of CUDA: where tensors are made, and what would wait for a GPU."""

from collections import Counter
from functools import partial

import pytest
import torch
from problems import ALGORITHMS, Random
from torch.utils._python_dispatch import TorchDispatchMode

import tail_torch as tt
from tail_torch.monitor import Monitor

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
SYNCHRONISING = {
    *("item", "is_nonzero", "_local_scalar_dense", "equal", "lift_fresh"),
    *("nonzero", "nonzero_numpy", "masked_select", "bincount", "repeat_interleave", "_unique2"),
}
"""Each reads a value, sizes its result by the values, or (`lift_fresh`) takes in host data."""


class Synchronisations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts, self.calls = Counter(), []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        masks = name == "index" and any(getattr(i, "dtype", None) == torch.bool for i in args[1])
        if masks or name in SYNCHRONISING:
            self.counts[name] += 1
        if function.namespace == "aten":
            self.calls.append((name, [getattr(argument, "shape", None) for argument in args]))
        return function(*args, **kwargs or {})


def scores(algorithm, environment):
    task, _ = environment.build([0, 1])
    return tt.fit(task, task.demonstrate(6), algorithm).runs[1]


@pytest.mark.parametrize(
    "algorithm",
    [
        tt.TAIL(iterations=2),
        tt.TAIL(iterations=2, solver=tt.solvers.RegretMatching()),
        tt.MBTAIL(iterations=2, episodes=3),
        tt.OAL(episodes=2),
        tt.MCEIRL(iterations=2),
    ],
    ids=["tail", "regret_matching", "mbtail", "oal", "mce_irl"],
)
def test_more_steps_bring_no_more_synchronisation(storage, algorithm):
    counts = []
    for horizon in 3, 6:
        task, _ = Random(horizon, states=9, absorbing=True).build([0])
        with Synchronisations() as recorded:
            tt.fit(task, task.demonstrate(4), algorithm)
        counts.append(recorded.counts)
    assert counts[0].total() > 0 and counts[1] == counts[0]


class Recording(Monitor):
    """Records the second and the third round of the game."""

    def __init__(self):
        self.rounds = []

    def loop(self, name, total, /, **state):
        for index in range(total):
            if index in (1, 2):
                with Synchronisations() as recorded:
                    yield index
                self.rounds.append(recorded)
            else:
                yield index


@pytest.mark.parametrize(
    "name", ["tail", "tail-regret_matching", "tail-gradient", "fem", "gtal-demos"]
)
def test_rounds_between_checks_read_nothing_and_keep_their_shapes(storage, monkeypatch, name):
    """Capturing a CUDA graph needs both. The result is the one that a CPU's shortcuts give."""
    task, _ = Random(absorbing=True).build([0, 1])
    fit = partial(tt.fit, task, task.demonstrate(6), ALGORITHMS[name])
    expected, monitor = fit().runs, Recording()
    for module in "solvers.referee", "optim.projected":
        monkeypatch.setattr(f"tail_torch.{module}.reading_is_free", lambda tensor: False)
    for run, usual in zip(fit(monitor=monitor).runs, expected, strict=True):
        assert run["iterations"] == usual["iterations"]
        assert run["value"] == pytest.approx(usual["value"])
    second, third, *_ = monitor.rounds
    assert not second.counts and len(second.calls) > 20 and second.calls == third.calls


@every_algorithm
def test_nothing_is_made_on_the_default_device(algorithm):
    if isinstance(algorithm, tt.MCEIRL) and torch.__version__ < "2.13":
        pytest.skip("older versions of Adam count their steps on the default device")
    environment = Random(absorbing=True)
    expected = scores(algorithm, environment)
    with torch.device("meta"):  # Such a tensor has no values, and does not mix with others.
        assert scores(algorithm, environment) == expected
