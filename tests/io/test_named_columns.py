"""A log whose state is the columns that the user lists, and new cases in the same columns."""

import datetime
import shlex

import numpy as np
import pyarrow as pa
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet

from tail_torch import MDP, InputError, make_task
from tail_torch.envs import Gym
from tail_torch.io.episodes import UNKNOWN_CATEGORY, Column
from tail_torch.io.layout import ColumnNames
from tail_torch.io.tables import column_numbers, read_table

LOG = """Van,Seen on,Depot,Load (kg),Zip,Choice,Cost
b,2024-03-02,north ,2.5,10,wait,1
a,2024-03-09,North,,20,send,2
a,2024-02-28,North,7,10,wait,3
a,2024-03-01,NA,NA,,wait,4
"""
KEYS = {"episode": "van", "step": "seen_on", "action": "choice"}


@pytest.fixture
def column(read):
    """A log of one episode, whose cells are its steps or its state's only column."""

    def column(cells, role="state", **keys):
        rows = [f"1;{cell};{place}" for place, cell in enumerate(cells)]
        given = {"state": ["x"]} if role == "state" else {"step": "x", "state": ["episode"]}
        return read("\n".join(["episode;x;action", *rows, ""]), **given, **keys)

    return column


def test_a_log_as_it_was_saved(read):
    episodes = read(LOG, **KEYS, state=["Depot", "load_kg", "zip", "Seen on"], categories=["Zip"])
    assert episodes.columns == [
        Column("Depot", ["NA", "North"]),
        Column("load_kg"),
        Column("zip", ["10", "20"]),
        Column("Seen on", dates=True),
    ]
    day, nan = (datetime.date(2024, 2, 28) - datetime.date(1970, 1, 1)).days, np.nan
    rows = [[1, 7, 0, day], [0, nan, nan, day + 2], [1, nan, 1, day + 10], [1, 2.5, 0, day + 3]]
    assert_array_equal(episodes.states, rows)
    assert [episodes.action_names[action] for action in episodes.actions[1:3]] == ["wait", "send"]
    assert episodes.lengths.tolist() == [3, 1] and not episodes.counted_steps


def test_without_an_episode_column_each_row_is_an_episode(read):
    assert read(LOG, action="choice", state=["depot"]).lengths.tolist() == [1] * 4


def test_typed_columns(read, tmp_path):
    times = [datetime.datetime(2024, 1, 1, hour, tzinfo=datetime.UTC) for hour in (12, 6)]
    data = {"episode": [1, 1], "t": times, "on": [True, None], "x": [None, 2], "action": [0, 1]}
    parquet.write_table(pa.table(data), tmp_path / "typed")
    content = (tmp_path / "typed").read_bytes()
    episodes = read(content, "log.parquet", step="t", state=["on", "x", "t"])
    assert_array_equal(episodes.states, [[np.nan, 2, 19723.25], [0, np.nan, 19723.5]])


@pytest.mark.parametrize(
    "steps",
    [
        ["2024-12-31T23:00", "2025-01-01", "2025-01-01 00:00:01.5"],
        ["2024-03-31T01:30+02:00", "2024-03-31T00:00Z", "2024-03-30 22:00 -0300"],
        ["31/01/2024", "01/02/2024", "02/02/2024 8:00"],
        ["1/31/2024 12:30 AM", "1/31/2024 9:00 AM", "1/31/2024 12:00 PM"],
        ["01.01.2024", "01.02.2024", "01.03.2024"],  # In one order, however they are read.
        ["31 Jan 2024", "1 February 2024", "2-Apr-24"],
        ["Dec 9, 2023", "Dec 10, 2023", "Apr 1, 2024"],
        ["2023/9/30", "2023/10/1", "2023-11"],
        ["9:30", "10:00", "13:00:05"],
        ["-3", "2,5", "100"],
    ],
)
def test_steps_that_only_order_the_rows(column, steps):
    episodes = column([steps[2], steps[0], steps[1]], "step")
    assert episodes.actions.tolist() == [1, 2, 0] and not episodes.counted_steps


def test_steps_that_count(column):
    assert column([2, 1, 3], "step").counted_steps
    assert not column([2, 1, 4], "step").counted_steps


@pytest.mark.parametrize(
    ("cells", "role", "message"),
    [
        (["01/02/2024", "02/01/2024"], "step", "more than one order"),
        (["15/01/24", "14/02/24"], "step", "more than one order"),
        (["01/02/2024", "01/03/2024"], "state", "line 2: .*more than one order"),
        (["13/01/2024", "01/13/2024"], "step", "is not a number, a date or a time"),
        (["2023-02-28", "2023-02-29"], "step", "'2023-02-29' is not .*line 3"),
        (["2024-01-01", ""], "step", "'' is not .*line 3"),
        (["23:50", "00:10"], "step", "Add the dates"),
        ([5, 7, 5], "step", "'5' is repeated"),
        ([1, 2, "ca. 3"], "state", "line 4: the x 'ca. 3' is not a number"),
        ([1, 2, "inf"], "state", "line 4: the x 'inf' is not a number"),
        (["1 mm", "2.5 mm"], "state", "has a unit"),
        (["$1,200.50", "$30.00"], "state", "has a unit"),
        (["980", "1.250"], "state", "thousands separator"),
        (["", ""], "state", "the column 'x' is empty"),
    ],
)
def test_cells_that_are_refused(column, cells, role, message):
    with pytest.raises(InputError, match=message):
        column(cells, role)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"state": []}, "must be a column's name or a list"),
        ({"episode": ["a", "b"]}, "episode must be a column's name, not"),
        ({"states": ["a"]}, "a key of demos.columns must be one of"),
        ({"state": "depot", "categories": ["depot"]}, "needs a list"),
        ({"state": ["depot"], "categories": ["zip"]}, "has zip, which the state does not list"),
        ({"state": ["depot", "choice"]}, "not the action's"),
        ({"state": ["depot", "lod"]}, r"no column 'lod'. It has 'Van', .*'Load \(kg\)'"),
    ],
)
def test_keys_that_are_refused(read, keys, message):
    with pytest.raises(InputError, match=message):
        read(LOG, **KEYS | keys)


def test_the_keys_of_a_refusal_can_be_pasted(read):
    log = "Export\nid;$(touch x) it's;${oc.env:A};größe;2024;null;my choice\n1;2;3;4;5;6;go\n"
    with pytest.raises(InputError, match="no column episode or state or action") as refusal:
        read(log)
    command = str(refusal.value).splitlines()[1]
    assert "$" not in command
    overrides = OverridesParser.create().parse_overrides(shlex.split(command))
    keys = {key.key_or_group.rpartition(".")[2]: key.value() for key in overrides}
    assert read(log, **keys).states.tolist() == [[2, 3, 4, 5, 6]]


def test_a_column_can_be_kept_from_its_usual_role(read):
    log = "episode,t,terminal,action\n1,20.5,T2,go\n1,19,T1,go\n"
    assert read(log, state=["t", "terminal"]).states.tolist() == [[20.5, 1], [19, 0]]
    assert read(log, state="t", terminated="").states.tolist() == [20.5, 19]
    assert ColumnNames(state=[2024]).described == ("2024",)


def test_new_cases_get_the_numbers_of_the_log(read, tmp_path):
    columns = read(LOG, **KEYS, state=["depot", "load_kg", "zip"], categories=["zip"]).columns
    (tmp_path / "new.csv").write_text(
        "Week 9\n\nzip;note;DEPOT;load kg;note\n20.0;007;NORTH;1,5;\n\n30;;South;;b\nNA;;;3;\n"
    )
    table = read_table(tmp_path / "new.csv", [column.name for column in columns])
    assert table.column_names == ["zip", "note", "DEPOT", "load kg", "note"]
    assert table[1].to_pylist() == ["007", None, None]
    rows = [[1, 1.5, 1], [UNKNOWN_CATEGORY, np.nan, UNKNOWN_CATEGORY], [np.nan, 3, np.nan]]
    assert_array_equal(column_numbers(table, columns), rows)
    case = {"depot": ["north"], "load_kg": [None], "zip": np.array([10])}
    assert_allclose(column_numbers(case, columns), [[1, np.nan, 0]])
    assert column_numbers(table[:0], columns).shape == (0, 3)
    with pytest.raises(InputError, match="'heavy' is not a number"):
        column_numbers(case | {"load_kg": ["heavy"]}, columns)


@pytest.mark.parametrize(
    ("names", "state"),
    [(None, ["age", "bay"]), (["Age", "Bay"], ["bay", "age"]), (["years", "bay"], ["age", "bay"])],
)
def test_the_columns_are_the_features_of_an_mdp(read, names, state):
    features = [[0.1, 10], [0.1, 20], [0.7, 10]]
    mdp = MDP(np.full((3, 1, 3), 1 / 3), [1, 0, 0], 4, features=features, feature_names=names)
    log = "episode,bay,age,action\n1,10,0.1,0\n1,10,0.7,0\n1,20,0.1,0\n"
    demos = make_task(mdp).encode(read(log, state=state, categories=["bay"]))
    assert demos.states.tolist() == [[[0, 2, 1, -1, -1]]]
    with pytest.raises(InputError, match=r"step 1: .* has no age"):
        make_task(mdp).encode(read(log.replace("0.7", ""), state=state))


def test_the_columns_are_the_parts_of_a_tuple(read):
    task = make_task(Gym("Blackjack-v1", horizon=3))
    log = "episode,sum,dealer,ace,action\n1,12,4,True,1\n1,19,4,False,0\n"
    states = task.encode(read(log, state=["sum", "dealer", "ace"])).states[0, 0, :2]
    assert [task.state_names[state] for state in states] == ["(12, 4, 1)", "(19, 4, 0)"]


def test_a_column_of_text_names_the_states(read, machine):
    episodes = read("episode,look,action\n1,New,run\n1,worn,run\n", state=["look"])
    assert machine.encode(episodes).states[0, 0, :2].tolist() == [0, 1]
