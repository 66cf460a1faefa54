import numpy as np
import pytest

from tail_torch import MDP, InputError, make_task, sparse_transitions
from tail_torch.envs import File, Gridworld
from tail_torch.io.encoding import encode
from tail_torch.io.mdp_file import load_mdp, save_mdp

# Three states in a ring: action 0 stays, and action 1 moves on.
RING = np.stack([np.eye(3), np.roll(np.eye(3), 1, axis=1)], axis=1)
SPARSE = {
    "transitions": None,
    "transition_index": np.argwhere(RING),
    "transition_probability": np.ones(6),
}


@pytest.fixture
def saved(tmp_path):
    def saved(**changes):
        arrays = {"transitions": RING, "initial": [1, 0, 0], "horizon": 4} | changes
        np.savez(tmp_path / "ring.npz", **{k: v for k, v in arrays.items() if v is not None})
        return tmp_path / "ring.npz"

    return saved


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"transitions": RING.astype(np.float32), "horizon": [4.0]},
        {"transitions": np.stack([RING] * 4)},
        SPARSE,
        SPARSE | {"transition_index": np.argwhere([RING] * 4), "transition_probability": [1] * 24},
    ],
)
def test_every_form_gives_the_same_expert(saved, form):
    task = make_task(File(saved(rewards=[0, 0, 1], state_names=["a", "b", "c"], **form)))
    assert task.demonstrate(1).states.tolist() == [[[0, 1, 2, 2, 2]]]
    assert task.state_names == ["a", "b", "c"]


def test_the_horizon_can_be_set(saved):
    assert make_task(File(saved(), horizon=9)).space.horizon == 9
    assert make_task(File(saved(horizon=None), horizon=9)).space.horizon == 9


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transitions": RING * [[[1]], [[2]], [[1]]]}, r"the sum of transitions\[1, 0\] is 2"),
        ({"transitions": RING.transpose(1, 0, 2)}, r"axes \[state, action, next state\]"),
        ({"transitions": RING * np.nan}, r"transitions\[0, 0, 0\] is nan"),
        ({"transitions": None}, "either transitions, or transition_index and"),
        ({"initial": None}, "initial, the start distribution, is missing"),
        ({"horizon": None}, "set env.horizon"),
        ({"horizon": 2.5}, "horizon is 2.5"),
        ({"horizon": 10**12}, "horizon must be a whole number from 1 to 100,000"),
        ({"reward": [0, 0, 1]}, "holds reward; an MDP's arrays are"),
        ({"expert": ["a", "b", "a"]}, "expert must hold numbers"),
        ({"state_names": ["a", "b"]}, "must list 3 different names"),
        ({"state_names": np.array(list("abc"), object)}, "Object arrays"),
        ({"grid": [[0]]}, "holds grid"),
        (SPARSE | {"transition_index": np.argwhere(RING).T}, r"must be \[entries, 3\]"),
        (SPARSE | {"transition_index": np.argwhere(RING) * [1, 1, 2]}, "next state .4."),
        (SPARSE | {"transition_index": np.argwhere(RING) * 10**12}, "actions must be a whole"),
        (SPARSE | {"transition_probability": [1, 1, 1, 0, 1, 1]}, r"transitions\[1, 1\] is 0"),
    ],
)
def test_refusals(saved, changes, message):
    with pytest.raises(InputError, match=rf"ring\.npz.*{message}"):
        load_mdp(saved(**changes))


@pytest.mark.parametrize(
    "mdp",
    [
        MDP(RING, [1, 0, 0], 3, [0, 0, 1], [1, 1, 0], np.eye(3), action_names=["stay", "=go"]),
        MDP(RING, [1, 0, 0], 3, features=np.eye(3)[:, :2], feature_names=["age", "wear"]),
        MDP(np.stack([RING, RING[::-1]]), [1, 0, 0], 2, np.ones((2, 3, 2))),
        MDP([[[0.5, 0.5]], [[0, 1]]], [1, 0], 2, absorbing=True, state_names=["running"]),
        Gridworld().draw(np.random.default_rng(0)),
    ],
)
def test_a_saved_mdp_reads_back(tmp_path, mdp):
    save_mdp(tmp_path / "mdp.npz", mdp)
    loaded = load_mdp(tmp_path / "mdp.npz")
    assert loaded.transitions.is_sparse == mdp.transitions.is_sparse
    for name in "transitions", "initial", "rewards", "expert", "features":
        before, after = getattr(mdp, name), getattr(loaded, name)
        assert after is None if before is None else after.to_dense().allclose(before.to_dense())
    for name in "horizon", "absorbing", "state_names", "action_names", "feature_names":
        assert getattr(loaded, name) == getattr(mdp, name)


def test_a_sparse_file_with_50000_states_stays_sparse(tmp_path, read):
    states = np.arange(50_000)
    ring = sparse_transitions((states, 0, np.roll(states, -1)), 1.0, (50_000, 1, 50_000))
    save_mdp(tmp_path / "ring.npz", MDP(ring, states == 49_999, 2))
    assert (tmp_path / "ring.npz").stat().st_size < 3e6
    task = make_task(File(tmp_path / "ring.npz"))
    episodes = read("episode,state,action\n1,49999,0\n1,0,0\n1,1,\n")
    assert encode(episodes, task).states.tolist() == [[[49_999, 0, 1]]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": 3}, "path must be"),
        ({"path": "ring.npz", "states": 3}, "states is only for a log alone"),
        ({"path": None, "actions": ["a", "a"]}, "actions must list different names"),
        ({"path": None, "states": 0}, "states must be a whole number"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(InputError, match=f"^{message}"):
        File(**arguments)
