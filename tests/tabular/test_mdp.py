import re
from types import SimpleNamespace

import numpy as np
import pytest
from problems import LargestTensor, Random, assert_close

import tail_torch as tt
from tail_torch import errors, memory
from tail_torch.tabular.planning import occupancy

VALID = {"transitions": np.full((3, 2, 3), 1 / 3), "initial": [1, 0, 0], "horizon": 4}


def changed(place, value):
    transitions = VALID["transitions"].copy()
    transitions[place] = value
    return transitions


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"transitions": changed((2, 1), 2 / 3)}, "the sum of transitions[2, 1] is 2, not 1"),
        ({"transitions": changed((1, 0), [2, -1, 0])}, "transitions[1, 0, 1] is -1"),
        ({"transitions": changed((0, 1, 2), np.nan)}, "transitions[0, 1, 2] is nan"),
        ({"transitions": np.full((2, 3, 3), 1 / 3)}, "the axes [state, action, next state]"),
        ({"transitions": np.full((5, 3, 2, 3), 1 / 3)}, "cover 5 steps, but the horizon is 4"),
        ({"transitions": [[["a"]]]}, "transitions must be an array of numbers"),
        (
            {"transitions": tt.sparse_transitions(([0, 1, 2], 0, 0), 1, (3, 2, 3))},
            "the sum of transitions[0, 1] is 0, not 1",
        ),
        ({"initial": [1, 1, 0]}, "the sum of initial is 2, not 1"),
        ({"initial": [1, 0]}, "initial must have the shape [3], not [2]"),
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"rewards": np.zeros((2, 3))}, "rewards must have the shape"),
        ({"rewards": [0, np.inf, 0]}, "rewards[1] is inf"),
        ({"expert": [0, 2, 0]}, "expert[1] is 2, not an action below 2"),
        ({"expert": np.ones((3, 2))}, "the sum of expert[0] is 2"),
        ({"features": [0, 1, 2]}, "features must have the shape [3, 1]"),
        ({"state_names": "aab"}, "state_names must list 3 different names"),
        ({"absorbing": True}, "the last state does not lead to itself"),
    ],
)
def test_a_faulty_mdp_is_refused_with_the_place(fault, message):
    with pytest.raises(tt.InputError, match=re.escape(message)):
        tt.MDP(**VALID | fault)


def test_repeated_sparse_entries_are_summed_and_wrong_ones_refused():
    entries = tt.sparse_transitions(
        ([0, 0, 0, 1], 0, [1, 0, 1, 1]), [0.25, 0.5, 0.25, 1], (2, 1, 2)
    )
    assert tt.MDP(entries, [1, 0], 1).transitions.to_dense().flatten().tolist() == [0.5, 0.5, 0, 1]
    with pytest.raises(tt.InputError, match=r"next state \[2\]"):
        tt.sparse_transitions((0, 0, 2), 1, (2, 1, 2))


def test_rows_that_are_off_by_rounding_lose_no_mass():
    task = tt.make_task(tt.MDP(np.full((3, 1, 3), 0.333333), [1, 0, 0], 200))
    assert_close(occupancy(task.dynamics, task.space.uniform)[0, -1].sum(), 1)


def test_a_square_expert_is_read_by_its_type():
    square = np.full((2, 2, 2), 0.5), [1, 0], 2
    assert tt.MDP(*square, expert=[[1, 0], [1, 1]]).expert.argmax(-1).tolist() == [[1, 0], [1, 1]]
    assert tt.MDP(*square, expert=[[1.0, 0], [0.5, 0.5]]).expert.tolist() == [[[1, 0], [0.5, 0.5]]]


def test_an_environment_must_draw_mdps_of_one_size():
    growing = SimpleNamespace(draw=lambda stream: tt.MDP(**VALID | {"horizon": next(horizons)}))
    horizons = iter([2, 3])
    with pytest.raises(tt.InputError, match="seeds 0 and 1 draw MDPs of different sizes"):
        tt.make_task(growing, [0, 1])
    with pytest.raises(tt.InputError, match="draw must return an MDP"):
        tt.make_task(SimpleNamespace(draw=lambda stream: VALID))


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=1e9))


@pytest.mark.parametrize(
    "work",
    [
        lambda: tt.envs.Gridworld(size=1000),
        lambda: tt.envs.ResetCliff(states=5000),
        lambda: tt.make_task(tt.envs.Garnet(), range(10_000)),
        lambda: tt.make_task(Random(states=200), range(1000)),
        lambda: tt.make_task(Random(horizon=100)).demonstrate(10**7),
        lambda: tt.MDP(np.broadcast_to(1e-5, (10**5, 2, 10**5)), [1], 1),
    ],
    ids=["tables", "cliff", "seeds", "dense_seeds", "demonstrations", "dense_mdp"],
)
def test_work_that_cannot_fit_is_refused_with_its_size(one_gigabyte, work):
    with pytest.raises(tt.InputError, match=r"needs about [\d,.]+ GB; 1.0 GB is free"):
        work()


@pytest.mark.parametrize(
    "algorithm",
    [
        tt.TAIL(iterations=2),
        tt.FEM(iterations=2, transitions="demos"),
        tt.MBTAIL(iterations=2, episodes=3),
    ],
    ids=["known", "demos", "simulator"],
)
def test_50000_sparse_states_are_never_made_dense(algorithm):
    task = tt.make_task(tt.envs.Garnet(states=50_000, actions=2, horizon=2, successors=2))
    with LargestTensor() as largest:
        tt.fit(task, task.demonstrate(5), algorithm)
    assert 200_000 <= largest.entries <= 500_000


def test_a_missing_extra_is_named_with_its_install_command():
    with pytest.raises(tt.InputError, match=r'absent_module is not .*pip install.*"\.\[report\]"'):
        errors.import_extra("absent_module", "report")
