"""A log alone whose states are columns: from the file to advice."""

import csv
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier

import tail_torch as tt
from tail_torch.cli import applying
from tail_torch.columns import decisions
from tail_torch.io.archive import load_state, save_state

ROOT = Path(__file__).parents[2]
SHAPE = 30, 10


def write(path, **columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*map(np.ravel, columns.values()), strict=True)])
    return path


def logged(folder, actions, seeds=(0,), **state):
    episodes, steps = np.indices(np.shape(actions))
    path = write(folder / "log.csv", episode=episodes, step=steps + 1, action=actions, **state)
    return tt.load_log(path, seeds, columns={"state": list(state)})


def read(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_worked_example_runs_as_the_manual_prints_it(train, command):
    manual = (ROOT / "docs/own-problem.md").read_text().replace("\\\n", "").replace("'", "")
    manual = manual.replace("examples/", f"{ROOT}/examples/")
    run = train(re.search(r"python train.py (.*) hydra.run.dir", manual)[1], "outputs/vans")
    (figures,) = run.result["runs"]
    low, high = figures["held_out_agreement_interval"]
    assert figures["commonest_action_agreement"] < low < figures["held_out_agreement"] <= high
    assert (figures["demonstrations"], figures["demonstrated_steps"]) == (36, 957)
    assert "depot is Hills" in Page(run.folder / "report.html").text

    assert command(applying.main, *re.search(r"tail-apply (.*)", manual)[1].split()).code == 0
    rows, cases = read("advice.csv"), read(ROOT / "examples/own_csv/vans_this_week.csv")
    assert [row["advice"] for row in rows] == ["drive", "new brakes", "service", "service", "drive"]
    assert [row["novel"] for row in rows] == ["false"] * 4 + ["true"]
    assert [{key: row[key] for key in cases[0]} for row in rows] == cases


def test_it_beats_a_forest_at_a_slanted_rule_that_the_expert_slips_from(tmp_path):
    stream = np.random.default_rng(0)
    (x, y, z), cases = stream.normal(size=(3, *SHAPE)), stream.normal(size=(3000, 3))
    actions = np.where(stream.random(SHAPE) < 0.1, stream.integers(2, size=SHAPE), x + y > 0.5)
    policy = tt.fit(*logged(tmp_path, actions, x=x, y=y, z=z)).policy
    forest = RandomForestClassifier(30, random_state=0)
    forest.fit(np.stack([x, y, z], -1).reshape(-1, 3), actions.ravel())
    truth, (advised, confidence, _) = cases[:, :2].sum(1) > 0.5, policy.advise(cases)
    assert np.mean(advised != truth) < 0.5 * np.mean(forest.predict(cases) != truth)
    assert confidence.mean() == pytest.approx(0.05 + 0.9 * np.mean(advised == truth), abs=0.04)


@pytest.fixture
def fitted(tmp_path, hasty):
    stream = np.random.default_rng(0)
    load, site = stream.uniform(0, 10, SHAPE), stream.choice(["=1+1", "<b>x</b>"], SHAPE)
    actions = np.where(load > np.where(site == "=1+1", 3, 7), "<script>", "=stop()")
    state = {"<img src=x>": site, "load": load, "twin": load + stream.normal(0, 0.2, SHAPE)}
    return tt.fit(*logged(tmp_path, actions, **state))


def test_acting_saving_and_reporting(fitted, tmp_path, command):
    rows = [["=1+1", 5, 5], ["<b>x</b>", 5.0, 5], ["<b>x</b>", 9, None]]
    names, expected = ["<img src=x>", "load", "twin"], ["<script>", "=stop()", "<script>"]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    columns = {name: [record[name] for record in records] for name in reversed(names)}
    fitted.policy.save(tmp_path / "policy.npz")
    policy = tt.Policy.load(tmp_path)
    for table in rows, records, columns, pa.table(columns), np.array(rows, object):
        assert policy.act(table) == expected
    assert policy.act(dict.fromkeys(names, ())) == []
    assert [policy.act(row) for row in rows + records] == expected * 2
    assert policy.act(rows[0], 3, np.random.default_rng(0)) == expected[0]
    assert (policy.advise(rows)[1] == fitted.policy.advise(rows)[1]).all()
    for wrong in None, [1, 2], {"load": 1}, ["=1+1", "heavy", 1]:
        with pytest.raises(tt.InputError, match="load"):
            policy.act(wrong)

    odd = [["new", 5, 5], ["=1+1", 15, 15], ["=1+1", 2, 8], ["=1+1", 5, None]]
    assert policy.advise(rows[:2] + odd)[2].tolist() == [False] * 2 + [True] * 4

    fitted.files["report.html"](tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "svg" in page.tags and not page.tags & {"script", "img"}
    assert all(text in page.text for text in ("<script>", "<img src=x>", "<b>x</b>"))

    write(tmp_path / "cases.csv", **columns | {"twin": [5, 5, ""], "advice": ["a", "b", "c"]})
    assert command(applying.main, "policy.npz", "cases.csv").code == 0
    first, second, _ = read("advice.csv")
    assert (first[names[0]], second["new_advice"], second["advice"]) == ("'=1+1", "'=stop()", "b")
    command(applying.main, ".", "cases.csv", "--out", "cases.csv").assert_refused("--out")
    command(applying.main, ".", "cases.csv", "--out", "log.csv").assert_refused("holds no advice")
    command(applying.main, ".", "cases.csv", "--seed", "4").assert_refused("seeds")
    write(tmp_path / "short.csv", load=[1])
    command(applying.main, ".", "short.csv").assert_refused("twin")

    state = load_state("policy.npz")
    parts = state["column_policies"]["advisers"][0]["mixture"]["parts"]
    tree = parts.get("tree") or parts["forest"]
    for key, damage in ("children", 0 * tree["children"]), ("class", "Popen"), ("shares", None):
        tree[key], whole = damage, tree[key]
        save_state("damaged.npz", state)
        tree[key] = whole
        command(applying.main, "damaged.npz", "cases.csv").assert_refused("damaged")


@pytest.mark.parametrize("last_steps_differ", [True, False])
def test_the_step_is_used_only_if_it_helps(tmp_path, hasty, command, last_steps_differ):
    load = np.random.default_rng(0).random(SHAPE)
    actions = 10 * ((load > 0.4) & ((np.arange(10) < 8) | (not last_steps_differ)))
    policy = tt.fit(*logged(tmp_path, actions, load=load)).policy
    assert (policy.advisers[0].clock is not None) == last_steps_differ
    assert [policy.act([0.9], step) for step in (None, 7, 500)] == [10] * 3
    policy.save(tmp_path / "policy.npz")
    write(tmp_path / "cases.csv", load=[0.9] * 3, step=[8, 9, ""])  # As in the log, from 1.
    assert command(applying.main, ".", "cases.csv").code == 0
    late = "0" if last_steps_differ else "10"
    assert [row["advice"] for row in read("advice.csv")] == ["10", late, "10"]


def test_a_seed_does_not_depend_on_its_batch_or_the_default_device(tmp_path, hasty):
    x = np.random.default_rng(0).random((6, 8))
    task, log = logged(tmp_path, 1 * (x > 0.5), [3, 5], x=x)
    together = tt.fit(task, log.select(torch.tensor([[0, 1, 2], [3, 4, 5]])))
    task, log = logged(tmp_path, 1 * (x[3:] > 0.5), [5], x=x[3:])
    with torch.device("meta"):
        alone = tt.fit(task, log)
    cases = x.reshape(-1, 1)
    assert together.runs[1] == alone.runs[0]
    assert (together.policy.advise(cases, run=1)[1] == alone.policy.advise(cases)[1]).all()


@pytest.mark.parametrize(
    ("actions", "note"),
    [
        ([["go"]], "too short"),
        ([["go", "go", "go"]], "only one action"),
        (np.random.default_rng(0).choice(["go", "stop"], (8, 10)), "guessing"),
    ],
)
def test_a_poor_log_gives_a_policy_a_report_and_a_note(tmp_path, hasty, actions, note):
    x = np.random.default_rng(1).random(np.shape(actions))
    fit = tt.fit(*logged(tmp_path, actions, x=x, same=0 * x, kind=np.full(x.shape, "a")))
    fit.files["report.html"](tmp_path / "report.html")
    assert note in fit.notes[0] and note in Page(tmp_path / "report.html").text
    assert fit.policy.act([0.5, 0, "a"]) in np.ravel(actions)


def test_a_long_log_is_tested_on_a_part_of_it(tmp_path, hasty, monkeypatch):
    monkeypatch.setattr(decisions, "MOST_HELD_OUT", 20)
    x = np.random.default_rng(0).random((60, 10))
    fit = tt.fit(*logged(tmp_path, 1 * (x > 0.5), x=x))
    assert fit.runs[0]["held_out_agreement"] > 0.9 and fit.policy.act([[0.4], [0.6]]) == [0, 1]


def test_vectors_are_columns_and_whole_ones_keep_their_table(tmp_path, hasty, command):
    x, episodes = np.random.default_rng(0).uniform(0, 9, (2, *SHAPE)), np.indices(SHAPE)[0]
    for values, has_table in (x, False), (x.round(), True):
        action = 1 * (values[0] > 4.5)
        path = write(
            tmp_path / "log.csv", episode=episodes, obs_0=values[0], obs_1=values[1], action=action
        )
        task, demos = tt.load_log(path)
        policy = tt.fit(task, demos, tt.TAILPlus(columns=True)).policy
        assert hasattr(policy, "probabilities") == has_table
        policy.save(tmp_path / "policy.npz")
        assert command(applying.main, ".", "log.csv").code == 0
        assert all(row["advice"] == row["action"] for row in read("advice.csv"))
    assert task.space.feature_names == ("obs_0", "obs_1")


def test_a_table_of_named_states_is_applied_too(train, command, tmp_path):
    train(f"demos.path={ROOT}/examples/own_csv/maintenance.csv")
    write(tmp_path / "cases.csv", state=["new", "Worn", "worn", "melted"], step=[2, 2, "", 2])
    assert command(applying.main, "run", "cases.csv").code == 0
    rows = read("advice.csv")
    assert [row["advice"] for row in rows[:3]] == ["run", "service", "service"]
    assert [row["novel"] for row in rows] == ["false"] * 3 + ["true"]


@pytest.mark.parametrize(
    "learner",
    [
        tt.BC(),
        tt.TAIL(),
        tt.MBTAILPlus(),
        tt.FEM(transitions="demos"),
        tt.TAILPlus(transitions="known"),
    ],
)
def test_a_learner_that_needs_a_table_is_refused(tmp_path, learner):
    with pytest.raises(tt.InputError, match="algo=tail_plus"):
        tt.fit(*logged(tmp_path, [[0, 1]], x=[0.5, 1.5]), learner)


def test_a_second_file_is_read_in_the_categories_of_the_first(tmp_path):
    task, _ = logged(tmp_path, [["go", "stop", "go"]], site=["a", "b", "c"])
    path = write(tmp_path / "more.csv", site=["C", "b", "d"], action=["stop"] * 3)
    episodes = task.decode(tt.load_demos(path, task, columns={"state": ["site"]}))
    assert episodes.states[:, 0].tolist() == [2, 1, -1] and episodes.actions.tolist() == [1] * 3
