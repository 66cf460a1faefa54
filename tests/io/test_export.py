import csv

import numpy as np
import pyarrow as pa
import pytest

from tail_torch import InputError
from tail_torch.io.demonstrations import read_episodes, write_episodes
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes
from tail_torch.io.export import export_policy, write_csv
from tail_torch.tabular.policy import TabularPolicy

RISKY = ["=1+1", "+up", "-down", "@home", "'=quoted"]


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def episodes(states, actions, finals, **names):
    return Episodes(
        "made up",
        ["=a", "b b", "c,c"],
        np.array([2, 1, 1]),
        states,
        actions,
        finals,
        np.array([True, False, True]),
        np.array([ENDED, CUT_OFF, UNSTATED]),
        **names,
    )


def test_a_policy_as_a_table(tmp_path):
    table = np.array([[[[1, 0], [0.25, 0.75]]]])
    export_policy(
        TabularPolicy(table, [7], ["-2", 'é,"b"'], ["wait", "=SUM(A1)"]), tmp_path / "p.csv"
    )
    assert cells(tmp_path / "p.csv") == [
        ["seed", "step", "state", "action", "probability"],
        ["7", "0", "-2", "wait", "1"],
        ["7", "0", 'é,"b"', "wait", "0.25"],
        ["7", "0", 'é,"b"', "'=SUM(A1)", "0.75"],
    ]


def test_no_name_is_written_as_a_formula(tmp_path, listed):
    names = {"state_names": RISKY, "action_names": ["NA", "'t Hooft", "a\nb", "None"]}
    written = episodes(np.arange(4), np.arange(4), np.array([4, -1, 0]), **names)
    write_episodes(tmp_path / "log.csv", written)
    texts = {cell for row in cells(tmp_path / "log.csv") for cell in row}
    assert not any(cell.startswith(tuple("=+-@")) for cell in texts)
    loaded = read_episodes(tmp_path / "log.csv")
    assert dict(zip(loaded.ids, listed(loaded), strict=True)) == dict(
        zip(written.ids, listed(written), strict=True)
    )


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_numbers_and_vectors_read_back_exactly(tmp_path, listed, shape, dtype):
    stream = np.random.default_rng(0)
    written = episodes(*(stream.normal(0, 9, (rows, *shape)).astype(dtype) for rows in (4, 4, 3)))
    write_episodes(tmp_path / "log.csv", written)
    assert listed(read_episodes(tmp_path / "log.csv")) == listed(written)


def test_a_users_table_keeps_its_cells_but_runs_none(tmp_path):
    texts = ["=1+1", " @a", "-2+3", "-2,5", "NA", "-", 'é "b",\nc', None]
    write_csv(tmp_path / "out.csv", pa.table({"=a,b": texts, "size": range(-8, 0)}))
    titles, *rows = cells(tmp_path / "out.csv")
    assert titles == ["'=a,b", "size"] and rows[0][1] == "-8"
    assert [row[0] for row in rows] == ["'=1+1", "' @a", "'-2+3", *texts[3:-1], ""]


def test_paths_that_cannot_be_written(tmp_path):
    policy = TabularPolicy(np.ones((1, 1, 1, 1)), [0])
    with pytest.raises(InputError, match=r"must end in \.csv"):
        export_policy(policy, tmp_path / "policy.xlsx")
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        export_policy(policy, tmp_path / "folder.csv")
