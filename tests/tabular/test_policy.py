import subprocess
import sys

import numpy as np
import pytest
import torch
from problems import Random, assert_close, trajectories

import tail_torch as tt
from tail_torch.io.archive import load_state, replacing, save_state
from tail_torch.tabular.policy import TabularPolicy

TABLE = np.array([[[[0.2, 0.8], [1, 0]], [[0.6, 0.4], [0, 1]]]])


def test_acting_takes_the_likeliest_action_or_draws_one():
    policy, stream = TabularPolicy(TABLE, [0]), np.random.default_rng(0)
    assert [policy.act(state, step) for step in (0, 1) for state in (0, 1)] == [1, 0, 0, 1]
    assert np.mean([policy.act(0, 0, stream) for _ in range(1000)]) == pytest.approx(0.8, abs=0.04)
    assert TabularPolicy(np.concatenate([TABLE, 1 - TABLE]), [0, 1]).act(np.int64(0), 0, run=1) == 0


@pytest.mark.parametrize(
    ("names", "second"),
    [(["new", "worn"], "worn"), (["1", "0"], 0), (["(4, 0)", "(4, 1)"], (4, True))],
)
def test_states_go_by_the_users_names(names, second):
    assert TabularPolicy(TABLE, [0], names, ["run", "fix"]).act(second, 0) == "run"


@pytest.mark.parametrize(
    ("state", "step"),
    [(-1, 0), (2, 0), (0.5, 0), ("new", 0), (0, 2), (0, -1), (None, 0), ({}, 0), ([[0], 1], 0)],
)
def test_a_state_or_step_outside_the_policy_is_refused(state, step):
    with pytest.raises(tt.InputError):
        TabularPolicy(TABLE, [0]).act(state, step)


def test_a_saved_policy_acts_the_same_in_a_new_process(tmp_path):
    TabularPolicy(TABLE, [7], ["new", "worn"], ["run", "fix"]).save(tmp_path / "policy.npz")
    script = (
        "import sys, tail_torch; policy = tail_torch.Policy.load('policy.npz');"
        "print(policy.seeds, *(policy.act(state, 1) for state in ('new', 'worn')));"
        "print(*{'hydra', 'gymnasium', 'scipy', 'torch._dynamo'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["[7] run fix", ""]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"policy": np.array([{}], dtype=object)}, "pickle"),
        ({"policy": TABLE * 2}, "probabilities"),
        ({"policy": TABLE.astype(str)}, "probabilities"),
        ({"policy": TABLE, "action_names": ["run"]}, "action_names must list 2"),
        ({"policy": TABLE, "format": 3}, "format 3"),
        ({"policy": TABLE, "pooled": TABLE[:, 0] * 2}, "pooled must hold probabilities"),
        ({"policy": TABLE, "shown": [True]}, "shown must list 1 × 2"),
        ({"weights": TABLE}, "policy"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "faulty.npz", **arrays)
    with pytest.raises(tt.InputError, match=f"faulty.npz.*{message}"):
        tt.Policy.load(tmp_path / "faulty.npz")


def test_a_policy_for_another_task_is_refused():
    with pytest.raises(tt.InputError, match=r"\[2, 2, 2\], but the task's is \[3, 4, 2\]"):
        tt.evaluate(Random().build()[0], TabularPolicy(TABLE, [0]))
    named = tt.make_task(tt.MDP(np.full((2, 2, 2), 0.5), [1, 0], 2, state_names="ab"))
    with pytest.raises(tt.InputError, match="state 'c' is not one of the task's"):
        tt.evaluate(named, TabularPolicy(TABLE, [0], state_names="ac"))


def test_a_policy_meets_a_larger_task_by_its_names():
    mdp = tt.MDP(np.full((3, 4, 3), 1 / 3), [1, 0, 0], 2, state_names="abc", action_names="wxyz")
    table = TabularPolicy(TABLE, [0], "Ca", "zx").table(tt.make_task(mdp, [0, 1]))
    assert table[:, 0].tolist() == [[[0, 0, 0, 1], [0.25] * 4, [0, 0.8, 0, 0.2]]] * 2


def test_without_a_step_the_policy_is_pooled_as_the_demonstrations_were(tmp_path):
    task = tt.make_task(tt.MDP(np.full((3, 2, 3), 1 / 3), [1, 0, 0], 3))
    demos = trajectories(task.space, [[0, 1, 0, 0]] + [[0, 1, 1, 0]] * 2, [[1, 0, 0]] * 3)
    tt.fit(task, demos, tt.BC()).policy.save(tmp_path / "policy.npz")
    policy = tt.Policy.load(tmp_path / "policy.npz")
    assert [policy.act(0), policy.act(0, 2), policy.act(1)] == [1, 0, 0]
    actions, confidence, novel = policy.advise([2, 0, 1])
    assert actions.tolist() == [0, 1, 0] and novel.tolist() == [True, False, False]
    assert_close(confidence, [1 / 2, 3 / 4, 1])
    assert policy.advise([0, 0], steps=[0, 2])[0].tolist() == [1, 0]
    for states, steps in ([3], None), ([0], [3]), ([0], [-1]), ([0], [0.5]), ([0], [0, 1]):
        with pytest.raises(tt.InputError):
            policy.advise(states, steps)


def test_steps_without_a_preference_do_not_dilute_a_policy_that_has_no_counts():
    policy = TabularPolicy(np.array([[[[0.5, 0.5]], [[0, 1]], [[0.5, 0.5]]]]), [0])
    assert_close(policy.advise([0])[1], 1, atol=1e-6)


def test_states_may_be_given_by_their_features(tmp_path):
    columns = {"features": [[0.1, 7], [0.2, 7]], "feature_names": ["wear", "age"]}
    task = tt.make_task(tt.MDP(np.full((2, 2, 2), 0.5), [1, 0], 2, **columns), [0, 1])
    TabularPolicy.from_table(task, task.space.table(torch.tensor(TABLE))).save(tmp_path / "p.npz")
    policy = tt.Policy.load(tmp_path / "p.npz")
    assert policy.feature_names == ["wear", "age"]
    assert policy.advise([[0.2, 7], [0.1, 7]], [0, 0])[0].tolist() == [0, 1]
    assert policy.act(np.float32([0.1, 7]), 0) == policy.act({"age": 7, "wear": 0.1}, 0) == 1


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("codes", [(0, 1), (3, 1)])
def test_a_log_alone_is_scored_in_a_larger_task_as_it_acts_there(tmp_path, codes, horizon):
    first, second = codes
    rows = [(0, first, second), (0, second, first), (1, first, second), (1, first, first)]
    text = "".join(f"{episode},{state},{action}\n" for episode, state, action in rows)
    (tmp_path / "log.csv").write_text(f"episode,state,action\n{text}")
    names = None if codes == (0, 1) else sorted(codes)
    fit = tt.fit(*tt.load_log(tmp_path / "log.csv", states=names, actions=names), tt.BC())
    fit.policy.save(tmp_path / "policy.npz")
    policy, stream = tt.Policy.load(tmp_path / "policy.npz"), np.random.default_rng(0)
    table = policy.table(tt.make_task(Random(horizon, states=5, actions=4)))[0]
    assert table[0, first, second] == 1 and table[-1, 4, first] == table[-1, 4, second] == 0.5
    assert horizon == 1 or table[-1, first, second] == pytest.approx(2 / 3)
    for step, state in np.ndindex(horizon, 5):
        acted = [policy.act(state, step, stream) for _ in range(400)]
        assert_close(table[step, state], np.bincount(acted, minlength=4) / 400, atol=0.1)
    assert policy.advise([first, 4])[2].tolist() == [False, True]


def test_a_log_alone_guesses_in_new_codes_but_refuses_unknown_names():
    coded = TabularPolicy(TABLE, [0], ["(4, 0)", "(4, 1)"], ["-1", "10"], partial=True)
    assert [coded.act((4, 0), 0), coded.act((9, 9), 0)] == [10, -1]
    assert TabularPolicy(TABLE, [0], None, ["(0, 1)", "(2, -1)"], partial=True).act(0, 0) == (2, -1)
    named = TabularPolicy(TABLE, [0], ["new", "worn"], partial=True)
    for policy, state in (coded, 1), (coded, (4, 0.5)), (named, "wron"), (named, 0):
        with pytest.raises(tt.InputError, match="knows no state"):
            policy.act(state)
    assert named.advise(["worn", "wron"])[2].tolist() == [False, True]
    with pytest.raises(tt.InputError, match="state 'new' is not one of the task's"):
        named.table(tt.make_task(Random(2, states=2)))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as scratch:
        scratch.write_text("ne")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_nested_state_comes_back_with_its_types(tmp_path):
    save_state(tmp_path / "state.npz", {0: [torch.ones(2), np.arange(2)], "array": [2**100, None]})
    state = load_state(tmp_path / "state.npz")
    assert torch.equal(state[0][0], torch.ones(2)) and isinstance(state[0][1], np.ndarray)
    assert state["array"] == [2**100, None]
