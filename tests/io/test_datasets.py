"""NumPy archives, and what Minari and `imitation` write (see fixtures/make_imitation.py)."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import h5py
import numpy as np
import psutil
import pytest

from tail_torch import InputError, load_demos, load_log, make_task
from tail_torch.envs import Gym
from tail_torch.io.demonstrations import location, read_episodes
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


FLAT = {"observations": [[0], [1], [2], [3], [4]], "actions": [[1], [0], [1], [1], [0]]}
OPEN = [UNSTATED] * 2


@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
@pytest.mark.parametrize(
    ("marks", "endings"),
    [
        ({"episode_starts": [True, False, True, False, False]}, OPEN),
        ({"episode": [7, 7, 3, 3, 3]}, OPEN),
        ({"lengths": [2, 3]}, OPEN),
        ({"dones": [0.0, 1, 0, 0, 1]}, OPEN),
        ({"terminals": [0, 1, 0, 0, 0]}, [ENDED, CUT_OFF]),
        ({"terminals": [0, 0, 0, 0, 1], "timeouts": [0, 1, 0, 0, 0]}, [CUT_OFF, ENDED]),
        ({"terminated": [0, 0, 0, 0, 1], "truncated": [0, 1, 0, 0, 0]}, [CUT_OFF, ENDED]),
        ({"done": [0, 1, 0, 0, 1], "timeouts": [0, 1, 0, 0, 0]}, [CUT_OFF, ENDED]),
    ],
)
def test_a_row_for_each_step(tmp_path, listed, suffix, marks, endings):
    arrays, path = FLAT | marks | {"rewards": [1, 2, 3, 4, 5]}, tmp_path / f"log{suffix}"
    if suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays | {"infos/goal": [0]})
    episodes = read_episodes(path)
    assert listed(episodes) == [([0, 1], [1, 0], endings[0]), ([2, 3, 4], [1, 1, 0], endings[1])]
    assert episodes.returns.tolist() == [3, 12]


def test_next_observations_give_the_final_states(npz):
    episodes = npz(**FLAT, terminals=[0, 1, 0, 0, 1], next_observations=[[1], [8], [3], [4], [9]])
    assert episodes.final_states.tolist() == [8, 9] and episodes.has_final.all()
    assert episodes.states.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (
            {"states": FLAT["observations"], "terminated": [0, 1, 0, 0, 1]},
            "is a row an episode or a step",
        ),
        ({"episode": [0, 1, 0, 1, 1]}, "must stand together"),
        ({"episode": [0, 0, 1, 1, 1], "step": [1, 0, 0, 1, 2]}, "in order"),
        ({"episode_starts": [1, 0, 1]}, r"episode_starts must be \[5\]"),
        ({"terminals": [0, 0.5, 0, 0, 0]}, "row 1: terminals is 0.5"),
    ],
)
def test_refusals_of_flat_arrays(npz, marks, message):
    with pytest.raises(InputError, match=message):
        npz(**FLAT, **marks)


@pytest.mark.parametrize(
    ("arrays", "returns"),
    [
        ({"returns": [7, 8], "rewards": [[1, 1], [1, 1]]}, [7, 8]),
        ({"rewards": [[1, 2], [3, np.nan]], "lengths": [2, 1]}, [3, 3]),
        ({"rewards": [[1, 2], [3, np.nan]]}, None),
        ({"rewards": np.array([None, 1]), "returns": ["a", "b"]}, None),
    ],
)
def test_returns_of_arrays(npz, arrays, returns):
    found = npz(states=[[0, 1]] * 2, actions=[[0, 1]] * 2, **arrays).returns
    assert (found if found is None else found.tolist()) == returns


def test_arrays_without_actions(npz, listed):
    assert listed(npz(states=[[[0.5], [1], [2]]])) == [([[0.5], [1], [2]], [[], []], UNSTATED)]
    episodes = npz(obs=[0, 1, 2, 3, 4], episode_starts=[1, 0, 1, 0, 0], moves=[0] * 5)
    assert episodes.lengths.tolist() == [1, 2] and episodes.actions.shape == (3, 0)
    with pytest.raises(InputError, match=r"no actions, only .*moves.*demos\.columns\.action"):
        episodes.require_actions()


def test_selecting_episodes(listed):
    episodes = read_episodes(FIXTURES / "imitation_lake")
    assert listed(episodes.select([2, 0])) == [LAKE[2], LAKE[0]]
    assert listed(episodes.select(range(2))) == LAKE[:2]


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
    assert read_episodes(FIXTURES / f"imitation_lake{suffix}").returns.tolist() == [0, 0, 0]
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
                rewards=[0.5] * len(actions),
                terminations=[False] * (len(actions) - 1) + [ending == ENDED],
                truncations=[False] * (len(actions) - 1) + [ending == CUT_OFF],
            )
            for states, actions, ending in episodes
        ]
        minari.create_dataset_from_buffers("own/log-v0", buffers, env, **options)

    @pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
    def test_by_id_and_by_folder(self, minari, listed, tmp_path, data_format):
        self.create(minari, "FrozenLake-v1", LAKE, data_format=data_format)
        for path in "own/log-v0", tmp_path / "own/log-v0", tmp_path / "own/log-v0/data":
            assert listed(read_episodes(path)) == LAKE
        assert read_episodes(path).returns.tolist() == [3, 1, 1.5]
        assert location("own/log-v0") == tmp_path / "own/log-v0"

    def test_a_set_alone_has_its_stated_spaces(self, minari):
        states, actions = gymnasium.spaces.Discrete(16), gymnasium.spaces.Discrete(3, start=-1)
        episodes = [([0, 4, 9], [-1, 0], CUT_OFF)]
        self.create(minari, None, episodes, observation_space=states, action_space=actions)
        task, demos = load_log("own/log-v0")
        assert (task.space.states, task.action_names) == (16, ["-1", "0", "1"])
        assert (demos.states.tolist(), demos.actions.tolist()) == ([[[0, 4, 9]]], [[[0, 1]]])

    @pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
    @pytest.mark.parametrize("kind", ["vectors", "images", "nested", "text"])
    def test_the_same_as_minari_reads(self, minari, data_format, kind):
        """Long episodes take several chunks, which are read in another way than one."""
        spaces = gymnasium.spaces
        box = spaces.Box(-1, 1, (2, 5))
        space = {
            "vectors": box,
            "images": spaces.Box(0, 255, (32, 32), np.uint8),
            "nested": spaces.Dict([("z", spaces.Tuple([box, spaces.Discrete(3)])), ("a", box)]),
            "text": spaces.Text(5),
        }[kind]
        episodes = []
        for steps in 1, 7, 900 if kind == "vectors" else 2:
            batch = gymnasium.vector.utils.batch_space(space, steps + 1)
            batch.seed(steps)
            states = list(batch.sample()) if kind == "text" else batch.sample()
            episodes.append((states, np.arange(steps) % 3, CUT_OFF))
        options = {"observation_space": space, "action_space": spaces.Discrete(3)}
        self.create(minari, None, episodes, data_format=data_format, **options)
        ours = read_episodes("own/log-v0")
        for place, theirs in enumerate(minari.load_dataset("own/log-v0")):
            episode, states = ours.select([place]), theirs.observations
            rows = np.concatenate([episode.states, episode.final_states])
            if kind == "text":
                assert [ours.state_names[row] for row in rows] == states
            else:
                parts = [*states["z"], states["a"]] if kind == "nested" else [states]
                assert (rows == np.hstack([part.reshape(len(rows), -1) for part in parts])).all()
            assert (episode.actions == theirs.actions).all()

    @pytest.mark.parametrize(
        "options",
        [{}, {"compression": "gzip"}, {"chunks": (2,)}, {"chunks": True, "dtype": ">i2"}],
    )
    def test_arrays_that_another_tool_rewrote(self, minari, listed, tmp_path, options):
        self.create(minari, "FrozenLake-v1", LAKE)
        with h5py.File(tmp_path / "own/log-v0/data/main_data.hdf5", "a") as file:
            del file["episode_1/observations"]
            file.create_dataset("episode_1/observations", data=LAKE[1][0], **options)
        assert listed(read_episodes("own/log-v0")) == LAKE

    def test_a_lost_episode(self, minari, tmp_path):
        self.create(minari, "FrozenLake-v1", LAKE)
        with h5py.File(tmp_path / "own/log-v0/data/main_data.hdf5", "a") as file:
            del file["episode_2"]
        with pytest.raises(InputError, match="not a whole Minari data set"):
            read_episodes("own/log-v0")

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
