"""A log meets a task: numbering, endings, and what the dynamics rule out."""

import numpy as np
import pytest
import torch

from tail_torch import MDP, InputError, make_task
from tail_torch.envs import Garnet
from tail_torch.io.encoding import decode, encode, task_from_episodes

HEADER = "episode,state,action,terminated\n"


@pytest.fixture
def log(read):
    """Read episodes written as `state:action state:action final | terminated`."""

    def log(*episodes):
        rows = []
        for number, episode in enumerate(episodes):
            steps, _, flag = episode.partition("|")
            rows += [f"e{number},{step.replace(':', ',')}" for step in steps.split()]
            rows[-1] += "," * (3 - rows[-1].count(",")) + flag
        return read(HEADER + "\n".join(rows))

    return log


def rows(trajectories):
    return trajectories.states[0, 0].tolist(), trajectories.actions[0, 0].tolist()


@pytest.mark.parametrize("episode", ["0:2 1:1 5|1", "0:2 1:1|1", "0:2 1:1 5", "0:2 1:1"])
def test_a_terminal_state_becomes_the_absorbing_one(log, lake, episode):
    trajectories = encode(log(episode), lake)
    assert rows(trajectories) == ([0, 1] + [16] * 6, [2, 1] + [0] * 5)
    assert trajectories.lengths is None


@pytest.mark.parametrize(
    ("episode", "last"), [("0:2 1:2 2|0", 2), ("0:2 1:2 2", 2), ("0:2 1:2|0", -1), ("0:2 1:2", -1)]
)
def test_a_cut_off_episode_has_not_ended(log, lake, episode, last):
    trajectories = encode(log(episode), lake)
    assert rows(trajectories) == ([0, 1, last] + [-1] * 5, [2, 2] + [-1] * 5)
    assert trajectories.lengths.tolist() == [[2]]


def test_a_time_limit_that_is_called_an_ending(log, lake):
    assert rows(encode(log("0:0 " * 7 + "0|1"), lake)) == ([0] * 8, [0] * 7)
    episodes = log("0:0 0:0 1|1")
    assert rows(encode(episodes, task_from_episodes(episodes))) == ([0, 0, -1], [0, 0])


@pytest.mark.parametrize(
    ("episode", "states"),
    [
        ("new:run worn:run broken|1", [0, 1, 2, 2, 2]),
        ("new:run worn:run broken", [0, 1, 2, 2, 2]),
        ("new:run worn:run broken|0", [0, 1, 2, 2, 2]),
        ("new:run worn:run|1", [0, 1, 2, 2, 2]),
        ("new:sell", [0, 3, 3, 3, 3]),
        ("new:sell sold:sell", [0, 3, 3, 3, 3]),
        ("new:run worn:run|0", [0, 1, -1, -1, -1]),
        ("new:run worn:run worn", [0, 1, 1, -1, -1]),
        ("NEW:Run Worn.:0 ｗｏｒｎ", [0, 1, 1, -1, -1]),
        ("0:0 1:0 1", [0, 1, 1, -1, -1]),
    ],
)
def test_an_mdp_whose_own_states_absorb(log, machine, episode, states):
    assert rows(encode(log(episode), machine))[0] == states


@pytest.mark.parametrize(
    ("task", "episode", "message"),
    [
        ("lake", "0:2 -1:1", ", step 1: the state -1 is not from 0 to 15"),
        ("lake", "0:2 1:1 16", ", step 2: the state 16 is not from 0 to 15"),
        ("lake", "0:99", ", step 0: the action 99 is not from 0 to 3"),
        ("lake", "0:2 1.5:1", ", step 1: the state 1.5 is not a whole number"),
        ("lake", "0:2 one:1", ", step 1: the state 'one' is not from 0 to 15"),
        ("lake", "0:0 " * 8, ": it has 8 steps, but env.horizon is 7"),
        ("lake", "1:0", ": starting in state 1 has probability 0.*algo=mbtail"),
        ("lake", "0:2 4:1", ", step 0: reaching state 4 from state 0 by action 2 has.*mbtail"),
        ("lake", "0:2|1", ", step 0: ending from state 0 by action 2 has probability 0"),
        ("lake", "0:2 1:1 9|0", ", step 1: reaching state 9 from state 1"),
        ("machine", "new:fix", ", step 0: the action 'fix' is not one of the task's: run, sell"),
        ("machine", "new:run broken", ", step 0: reaching state 'broken' from state 'new' by"),
        ("machine", "new:run worn:run", ": it stops before the horizon.*ended or was cut off"),
        ("machine", "new:run worn:sell|1", ": it ended, in one of several absorbing states"),
        (
            "machine",
            "new:run worn|1",
            ": it ended, but its last step does not lead to an absorbing",
        ),
    ],
)
def test_refusals(request, log, task, episode, message):
    good = "0:0" if task == "lake" else "new:sell"
    with pytest.raises(InputError, match=rf"log\.csv: episode e1{message}"):
        encode(log(good, episode), request.getfixturevalue(task))


def test_the_impossible_is_accepted_where_the_dynamics_are_not_used(log, lake):
    assert rows(encode(log("3:2 9:1|1"), lake, check_dynamics=False))[0][:3] == [3, 9, 16]


@pytest.mark.parametrize(
    ("task", "episode", "logged", "completed"),
    [
        ("machine", "new:sell", [0, -1, -1], [0, 3, 3]),
        ("machine", "new:run worn:run|1", [0, 1, -1], [0, 1, 2]),
        ("machine", "new:sell sold|1", [0, 3, 3], [0, 3, 3]),
        ("lake", "0:2 1:1", [0, 1, -1], [0, 1, 16]),
        ("lake", "0:2 1:1|1", [0, 1, 16], [0, 1, 16]),
    ],
)
def test_unknown_dynamics_fill_nothing_in(request, log, task, episode, logged, completed):
    task, episodes = request.getfixturevalue(task), log(episode)
    assert rows(encode(episodes, task, check_dynamics=False))[0][:3] == logged
    checked = encode(episodes, task)
    assert rows(checked)[0][:3] == completed
    assert rows(getattr(checked, "logged", checked))[0][:3] == logged


def test_numbers_in_a_log_alone_are_codes(log):
    episodes = log("90210:-1 10115:1 999999999999:0")
    task = task_from_episodes(episodes)
    assert task.state_names == ["10115", "90210", "999999999999"]
    assert task.action_names == ["-1", "0", "1"]
    assert rows(encode(episodes, task)) == ([1, 0, 2, -1], [0, 2, 1])
    episodes = log("0:20 1:10")
    assert task_from_episodes(episodes).action_names == ["10", "20"]
    assert rows(encode(episodes, task_from_episodes(episodes, actions=30)))[1] == [20, 10]
    assert rows(encode(episodes, task_from_episodes(episodes, actions=[20, 5, 10])))[1] == [0, 2]


def test_each_step_has_its_own_dynamics(log):
    stay, swap = np.eye(2)[:, None], np.eye(2)[::-1, None]
    task = make_task(MDP(np.stack([stay, swap]), [1, 0], 2))
    assert rows(encode(log("0:0 0:0 1"), task))[0] == [0, 0, 1]
    with pytest.raises(InputError, match="step 1: reaching state 0"):
        encode(log("0:0 0:0 0"), task)


def test_a_log_must_be_possible_for_every_seed():
    first = make_task(Garnet(), [0])
    episodes = decode(first.demonstrate(5), first)
    assert encode(episodes, make_task(Garnet(), [0, 0])).states.shape[:2] == (2, 5)
    with pytest.raises(InputError, match="probability 0"):
        encode(episodes, make_task(Garnet(), [0, 1]))


def test_names_that_are_numbers_are_not_places(log):
    task = make_task(MDP(np.full((3, 1, 3), 1 / 3), [1, 0, 0], 2, state_names=["2", "007", "0"]))
    assert rows(encode(log("2:0 7:0 0"), task))[0] == [0, 1, 2]
    with pytest.raises(InputError, match="the state 1 is not one of the task's: 2, 007, 0"):
        encode(log("2:0 1:0"), task)


def test_a_spelling_that_fits_two_names(log):
    task = make_task(MDP(np.full((2, 1, 2), 0.5), [1, 0], 1, state_names=["ab", "Ab"]))
    assert rows(encode(log("ab:0 Ab"), task))[0] == [0, 1]
    with pytest.raises(InputError, match="'AB' stands for more than one"):
        encode(log("AB:0"), task)


def test_episodes_of_6_and_40_steps_weigh_the_same(log):
    episodes = log("0:0 " * 6 + "|1", "1:1 " * 40 + "|1")
    frequencies = encode(episodes, task_from_episodes(episodes, horizon=50)).frequencies()[0]
    assert frequencies[:, 0, 0].tolist() == [0.5] * 6 + [0] * 44
    assert frequencies[:, 1, 1].tolist() == [0.5] * 40 + [0] * 10
    assert frequencies[:, 2, 0].tolist() == [0] * 6 + [0.5] * 34 + [1] * 10


def test_a_cut_off_episode_hands_its_weight_to_those_still_running(log):
    episodes = log("0:0|1", "0:0|0", "0:0 0:0 0:0|0", "0:0 0:0|0")
    frequencies = encode(episodes, task_from_episodes(episodes)).frequencies()[0, :, :, 0]
    torch.testing.assert_close(frequencies[:, 1], torch.tensor([0, 0.25, 0.25]).double())
    torch.testing.assert_close(frequencies.sum(-1), torch.ones(3).double())


def test_a_log_alone_gives_the_sizes(log):
    task = task_from_episodes(log("0:1 2:0 1"), [3, 4])
    assert (task.space.shape, task.space.absorbing) == ((2, 2, 3, 2), False)
    assert task.dynamics is task.player is task.state_names is None
    task = task_from_episodes(log("s10:go s9:go|1"), actions=["stay", "go"], horizon=5)
    assert (task.space.shape, task.space.absorbing) == ((1, 5, 3, 2), True)
    assert (task.state_names, task.action_names) == (["s9", "s10"], ["stay", "go"])


def test_a_log_alone_names_its_tuples(read):
    episodes = read("episode,obs_0,obs_1,action\n1,10,0,0\n1,9,-1,0\n")
    task = task_from_episodes(episodes)
    assert task.state_names == ["(9, -1)", "(10, 0)"]
    assert rows(encode(episodes, task))[0] == [1, 0, -1]
    with pytest.raises(InputError, match=r"the state \[0.5\] .* algo=neural_tail"):
        task_from_episodes(read("episode,obs_0,action\n1,0.5,0\n"))


def test_ids_can_be_listed_as_names(log):
    episodes = log("900000000001:0 17:0")
    assert (
        rows(encode(episodes, task_from_episodes(episodes, states=[17, 900000000001])))[0][0] == 1
    )


@pytest.mark.parametrize(
    ("episodes", "sizes", "message"),
    [
        (["0:0 0:0", "0:0"], {}, "episode e1: it stops before the horizon.*`terminated`"),
        (["0:0 1e300:0"], {}, "step 1: the state 1e.300 is too large"),
        (["0:0"], {"states": 9_000_000, "actions": 9000}, "log.csv: .*needs about .* GB"),
        (["0:0 5:0"], {"states": 3}, "step 1: the state 5 is not from 0 to 2"),
        (["a:0"], {"states": 3}, r"names 1.*env.states=\[a,"),
        (["a:0 b:0"], {"states": ["a"]}, "the state 'b' is not one of the task's"),
        (["worn:0 Worn:0"], {}, "'worn' may be another spelling of 'Worn'"),
        (["1:0 #REF!:0"], {}, "'#REF!' is not a number, but others are"),
    ],
)
def test_refusals_of_a_log_alone(log, episodes, sizes, message):
    episodes = log(*episodes)
    with pytest.raises(InputError, match=message):
        encode(episodes, task_from_episodes(episodes, **sizes))


def test_decoding_undoes_encoding(log, lake):
    trajectories = encode(log("0:2 1:1 5", "0:2 1", "0:2", "0:0 " * 7 + "0"), lake)
    again = encode(decode(trajectories, lake), lake)
    assert again.states.equal(trajectories.states) and again.actions.equal(trajectories.actions)
