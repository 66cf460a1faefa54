"""NumPy archives, and what Minari and `imitation` write (see fixtures/make_imitation.py)."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import psutil
import pytest

from tail_torch import InputError, load_demos, make_task
from tail_torch.envs import Gym
from tail_torch.io.demonstrations import read_episodes
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED

FIXTURES = Path(__file__).with_name("fixtures")
LAKE = [
    ([0, 4, 8, 9, 13, 14, 15], [1, 1, 2, 1, 2, 2], ENDED),
    ([0, 1, 5], [2, 1], ENDED),
    ([0, 4, 8, 9], [1, 1, 2], CUT_OFF),
]


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez_compressed(tmp_path / "log.npz", **arrays)
        return read_episodes(tmp_path / "log.npz")

    return npz


@pytest.mark.parametrize(
    "states", [[[0, 1]], [[0, 1, 2]], [[0.0, 1.0]], [["worn", "new", "new"]], [[[0, 1], [2, 3]]]]
)
def test_npz(npz, listed, states):
    assert listed(npz(states=states, actions=[[1, 0]])) == [(states[0], [1, 0], UNSTATED)]


def test_npz_with_padding(npz, listed):
    arrays = {"states": [[0, 1, 2], [3, 4, np.nan]], "actions": [[1, 0], [1, -1]]}
    episodes = npz(**arrays, lengths=[2, 1], terminated=[False, True])
    assert listed(episodes) == [([0, 1, 2], [1, 0], CUT_OFF), ([3, 4], [1], ENDED)]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"states": [[0, np.nan]]}, "episode 0, step 1: the state nan"),
        ({"states": [0, 1]}, r"not \[1, 2\] and \[2\]"),
        ({"states": [[0, 1, 2, 3]]}, r"not \[1, 2\] and \[1, 4\]"),
        ({"states": np.array([[0, 1]], object)}, "Object arrays"),
        ({"states": [[0, 1j]]}, "each state must be a number"),
        ({"states": np.zeros((1, 2, 0))}, "each state must be a number"),
        ({"states": [[0, 1]], "lengths": [3]}, "episode 0: lengths is 3"),
        ({"states": [[0, 1]], "terminated": [[0, 1]]}, r"terminated must be \[1\]"),
        ({"views": [[0, 1]]}, "states and actions, not actions, views.*demos.columns.state"),
        ({"obs": [0, 1], "acts": [0, 1], "indices": []}, "one more row"),
        ({"obs": [0, 1, 2, 3], "acts": [0, 1], "indices": [5]}, "episode 1: it has"),
    ],
)
def test_npz_refusals(npz, arrays, message):
    with pytest.raises(InputError, match=rf"log\.npz.*{message}"):
        npz(actions=[[0, 1]], **arrays)


def test_an_archive_too_large_to_unpack_is_refused(npz, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2e7))
    with pytest.raises(InputError, match=r"reading .*log\.npz needs about"):
        npz(states=np.zeros((1000, 1000)), actions=np.zeros((1000, 1000)))


@pytest.mark.parametrize("suffix", ["", ".npz"])
def test_imitation(listed, suffix):
    assert listed(read_episodes(FIXTURES / f"imitation_lake{suffix}")) == LAKE
    assert listed(read_episodes(FIXTURES / f"imitation_vectors{suffix}")) == [
        ([[0.5, -1], [0.25, 2], [0, 3.5]], [[0.75], [-0.5]], CUT_OFF)
    ]
    task = make_task(Gym("Blackjack-v1", horizon=3))
    states = load_demos(FIXTURES / f"imitation_blackjack{suffix}", task).states[0]
    assert [task.state_names[state] for state in states[:, 0]] == ["(12, 10, 0)", "(20, 3, 1)"]


# An episode's observations begin at these offsets; the last one is moved past their end.
OFFSETS = [np.int32([0, 7, 10, end]).tobytes() for end in (14, 96)]


@pytest.mark.parametrize("damage", [lambda data: data[:900], lambda data: data.replace(*OFFSETS)])
def test_a_damaged_imitation_folder(tmp_path, damage):
    folder = shutil.copytree(FIXTURES / "imitation_lake", tmp_path / "rollouts")
    (stream,) = folder.glob("*.arrow")
    stream.write_bytes(damage(stream.read_bytes()))
    with pytest.raises(InputError, match="rollouts cannot be read"):
        read_episodes(folder)


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
class TestMinari:
    @pytest.fixture
    def minari(self, tmp_path, monkeypatch):
        monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
        return pytest.importorskip("minari")

    def create(self, minari, env, episodes, **options):
        buffers = [
            minari.data_collector.EpisodeBuffer(
                observations=states,
                actions=actions,
                rewards=[0.0] * len(actions),
                terminations=[False] * (len(actions) - 1) + [ending == ENDED],
                truncations=[False] * (len(actions) - 1) + [ending == CUT_OFF],
            )
            for states, actions, ending in episodes
        ]
        minari.create_dataset_from_buffers("own/log-v0", buffers, env, **options)

    @pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
    def test_by_id_and_by_folder(self, minari, listed, tmp_path, data_format):
        self.create(minari, "FrozenLake-v1", LAKE, data_format=data_format)
        for path in "own/log-v0", tmp_path / "own/log-v0", tmp_path / "own/log-v0/data":
            assert listed(read_episodes(path)) == LAKE

    def test_episodes_with_and_without_the_last_observation(self, minari, listed, lake):
        episodes = [([0, 1], [2, 1], ENDED), ([0, 1, 5], [2, 1], ENDED)]
        self.create(minari, "FrozenLake-v1", episodes)
        assert listed(read_episodes("own/log-v0")) == episodes
        assert load_demos("own/log-v0", lake).states[0].tolist() == [[0, 1] + [16] * 6] * 2

    def test_tuple_observations(self, minari):
        self.create(minari, "Blackjack-v1", [(([12, 19, 19], [4, 4, 4], [1, 1, 1]), [1, 0], ENDED)])
        task = make_task(Gym("Blackjack-v1", horizon=3))
        states = load_demos("own/log-v0", task).states[0, 0]
        assert [task.state_names[state] for state in states[:2]] == ["(12, 4, 1)", "(19, 4, 1)"]

    def test_dict_observations_keep_the_order_of_the_space(self, minari, listed):
        part = gymnasium.spaces.Discrete(9)
        space = gymnasium.spaces.Dict([("y", part), ("x", part)])
        episode = {"y": [1, 2], "x": [3, 4]}, [0], ENDED
        self.create(minari, None, [episode], observation_space=space, action_space=part)
        assert listed(read_episodes("own/log-v0")) == [([[1, 3], [2, 4]], [0], ENDED)]

    def test_what_is_not_local_is_not_downloaded(self, minari):
        with pytest.raises(InputError, match="minari download own/absent-v0"):
            read_episodes("own/absent-v0")

    def test_no_environment_is_built_to_find_the_spaces(self, minari, tmp_path):
        self.create(minari, "FrozenLake-v1", LAKE)
        file = tmp_path / "own/log-v0/data/metadata.json"
        metadata = json.loads(file.read_text())
        del metadata["action_space"]
        file.write_text(json.dumps(metadata))
        with pytest.raises(InputError, match="must state observation_space and action_space"):
            read_episodes("own/log-v0")
