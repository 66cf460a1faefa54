import re

import numpy as np
import pyarrow as pa
import pytest
import torch
from problems import ALGORITHMS, Random, assert_close, listed, random_policy, trajectories
from pyarrow import parquet

import tail_torch as tt
from tail_torch.io.groups import mapped_states, read_groups
from tail_torch.tabular.abstraction import Abstraction
from tail_torch.tabular.planning import occupancy


def contradictions(fit):
    return [note for note in fit.notes if "contradict" in note]


def expanded(per_step=False, absorbing=False, copies=3, **how):
    """A small problem, a task that splits its states into unequal copies, and the map back."""
    stream = np.random.default_rng(0)
    small = Random(per_step=per_step, absorbing=absorbing).problem(stream)
    own = np.arange(4 - absorbing).repeat(copies)[1:]
    orders = [stream.permutation(own) for _ in range(3)] if per_step else [own] * 3
    groups = np.array([[*order, *[3] * absorbing] for order in orders])

    def spread(chances, step):
        member = groups[min(step, 2)] == np.arange(4)[:, None]
        shares = stream.random((*chances.shape, member.shape[1])) * member
        return np.einsum("...g,...gs->...s", chances, shares / shares.sum(-1, keepdims=True))

    transitions = [spread(small.transitions[h, groups[h]], h + 1) for h in range(3)]
    rewards, expert = (
        part[np.arange(3)[:, None], groups] for part in (small.rewards, small.expert)
    )
    parts = spread(small.initial, 0), 3, rewards, expert
    mdp = tt.MDP(transitions if per_step else transitions[0], *parts, absorbing=absorbing)
    groups = groups[:, : len(own)]
    return small, tt.make_task(mdp, [0, 1], **how), groups if per_step else groups[0]


@pytest.mark.parametrize("absorbing", [False, True])
@pytest.mark.parametrize("per_step", [False, True])
def test_groups_move_as_the_small_problem_and_lifting_keeps_the_value(per_step, absorbing):
    small, task, groups = expanded(per_step, absorbing)
    abstraction = Abstraction(groups, task)
    grouped = abstraction.task(with_dynamics=True)
    policy = random_policy(grouped)
    reached = occupancy(grouped.dynamics, policy)
    assert_close(reached[1], small.occupancy(policy[1].numpy()))
    lifted = occupancy(task.dynamics, abstraction.lift(policy))
    assert_close((lifted * task.rewards)[1].sum(), small.value(policy[1].numpy()))
    assert_close(grouped.simulator().rollout(policy, 4000).frequencies(), reached, atol=0.03)


@pytest.mark.parametrize("name", ["bc", "tail", "tail-linear_program", "mbtail", "oal"])
def test_all_states_of_a_group_get_its_policy(name):
    _, task, groups = expanded(absorbing=True)
    fit = tt.fit(task, task.demonstrate(6), ALGORITHMS[name], groups=np.array([*"abc"])[groups])
    policy = fit.policy.probabilities
    assert policy.shape == (2, 3, 8, 2) and not contradictions(fit)
    assert np.array_equal(policy, policy[:, :, groups.searchsorted(groups)])
    assert policy.std(2).max() > 0


def test_many_states_in_float32_are_not_refused_for_rounding():
    states = np.arange(100_000)
    index = states[:, None], 0, np.stack([states, states ^ 1], 1)
    transitions = tt.sparse_transitions(index, [0.3, 0.7], (len(states), 1, len(states)))
    task = tt.make_task(tt.MDP(transitions, np.full(len(states), 1e-5), 2), dtype=torch.float32)
    grouped = Abstraction(states % 2, task).task(with_dynamics=True)
    assert_close(grouped.dynamics.transitions.entries(0)[2], [0.3, 0.7, 0.7, 0.3], atol=1e-6)
    assert_close(grouped.dynamics.initial, 0.5, atol=1e-6)


def test_cut_off_episodes_stay_cut_off():
    _, task, groups = expanded()
    demos = trajectories(task.space, [[10, 2, -1, -1]], [[1, -1, -1]], [1])
    assert listed(Abstraction(groups, task).group(demos), 0) == ([[3, 1, -1, -1]], [[1, -1, -1]])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0, 1], "a group for each of the 11 states"),
        ([0] * 10 + [np.nan], "NaN"),
        (["a"] * 5 + ["b"] * 3 + ["c"] * 3, "the states of group a reach group . with unequal"),
    ],
)
def test_a_wrong_map_is_refused(groups, message):
    _, task, _ = expanded()
    with pytest.raises(tt.InputError, match=message):
        tt.fit(task, task.demonstrate(2), ALGORITHMS["tail"], groups=groups)


@pytest.fixture
def machine():
    names = {"state_names": ["new", "worn", "=old"], "action_names": ["run", "fix"]}
    mdp = tt.MDP(np.full((3, 2, 3), 1 / 3), [0.6, 0.2, 0.2], 2, expert=[0, 1, 1], **names)
    return tt.make_task(mdp)


def test_demonstrations_that_contradict_the_map_are_reported(machine):
    demos = trajectories(machine.space, [[2, 0, 0], [2, 0, 0], [2, 1, 0]], [[1, 0], [1, 0], [1, 1]])
    (note,) = contradictions(tt.fit(machine, demos, tt.BC(), groups=["good", "good", "bad"]))
    assert (
        "step 1, state worn takes the action fix, where others of its group good take run" in note
    )
    assert not contradictions(tt.fit(machine, demos, tt.BC(), groups=["good", "bad", "bad"]))


def test_a_random_expert_is_reported_only_for_a_wrong_map(machine):
    demos = machine.demonstrate(400, noise=0.3)
    assert not tt.fit(machine, demos, tt.BC(), groups=[0, 1, 1]).notes
    assert tt.fit(machine, demos, tt.BC(), groups=[0, 0, 1]).notes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("state,group\nworn,b\nnew,a\n'=old,b\n", [*"abb"]),
        ("\ufeffMap\r\n Group ;State;note\r\na;NEW;\r\n;;\r\nb; worn ;x\r\nb;=old;\r\n", [*"abb"]),
        ("state,group\n0,7\n1.0,8\n2,8\n2,8\n", [*"788"]),
        ("step,state,group\n2,0,a\n2,1,a\n2,2,b\n1,0,a\n1,1,b\n1,2,b\n", [[*"abb"], [*"aab"]]),
    ],
)
def test_a_table_of_groups(machine, tmp_path, text, expected):
    (tmp_path / "map.csv").write_text(text, encoding="utf-8", newline="")
    assert read_groups(tmp_path / "map.csv", machine).tolist() == expected


def test_groups_from_npy_and_parquet(machine, tmp_path):
    np.save(tmp_path / "map.npy", [4, 5, 5])
    parquet.write_table(
        pa.table({"state": [2, 1, 0], "group": [5, 5, 4]}), tmp_path / "map.parquet"
    )
    assert read_groups(tmp_path / "map.npy", machine).tolist() == [4, 5, 5]
    assert read_groups(tmp_path / "map.parquet", machine).tolist() == [*"455"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,group\n", "it has no rows"),
        ("state,cluster\nnew,a\n", "no column group"),
        ("state,group\nnew,a\nworn,a\n", "the state =old has no group"),
        ("state,group\nnew,a\nworn,\n", "{'state': 'worn', 'group': ''} has no group"),
        ("state,group\nnew,a\nnew,b\n", "the state new is in more than one group"),
        ("state,group\nrusty,a\n", "the state rusty is not one of the task's"),
        ("state,group\n-1,a\n", "the state -1 is not one of the task's"),
        ("state,group\n0,a\n1,A\n2,b\n", "are 'A' and 'a' one group?"),
        ("step,state,group\n0,0,a\n2,0,a\n", "the step 2 is not from 0 to 1"),
        ("step,state,group\n0,0,a\n0,1,a\n0,2,a\n", "the state new at step 1 (counted from 0) has"),
    ],
)
def test_a_faulty_table_is_refused_with_the_file_and_the_value(machine, tmp_path, text, message):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(tt.InputError, match=f"map.csv.*{re.escape(message)}"):
        read_groups(tmp_path / "map.csv", machine)


def test_an_array_that_needs_pickle_is_refused(machine, tmp_path):
    np.save(tmp_path / "map.npy", np.array([0, "a", None], dtype=object))
    with pytest.raises(tt.InputError, match=r"map\.npy cannot be read.*Python objects"):
        read_groups(tmp_path / "map.npy", machine)


def test_the_command_learns_on_groups_and_prints_a_contradiction(train, tmp_path):
    np.save(tmp_path / "map.npy", [0] * 10 + [1] * 10)
    finished = train("algo=bc abstraction=map.npy")
    assert finished.policy.shape == (1, 20, 20, 5)
    assert (finished.policy[:, :, :10] == finished.policy[:, :, :1]).all()
    assert "contradict the abstraction" in finished.out


@pytest.mark.parametrize("names", [("0", "1", "2"), ("new", "old", "unseen"), ("17", "40", "99")])
def test_a_map_carries_a_log_alone_to_states_that_it_never_saw(train, tmp_path, names):
    first, second, unseen = names
    (tmp_path / "log.csv").write_text(f"episode,state,action\n0,{first},run\n1,{second},fix\n")
    (tmp_path / "map.csv").write_text(f"state,group\n{unseen},b\n{first},a\n{second},b\n")
    policy = tt.Policy.load(train("demos.path=log.csv abstraction=map.csv").folder / "policy.npz")
    assert [policy.act(state, 0) for state in names] == ["run", "fix", "fix"]
    assert policy.probabilities.shape == (1, 1, 3, 2)


def test_a_slip_among_a_maps_numbers_does_not_become_a_state(tmp_path):
    (tmp_path / "map.csv").write_text('state,group\n999,a\n"1,000",a\n')
    with pytest.raises(tt.InputError, match=r"map\.csv: the state '1,000' is not a whole number"):
        mapped_states(tmp_path / "map.csv")
