"""A table gives the result of a clean one however it was saved, or a message that says why not."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from tail_torch import InputError
from tail_torch.io.demonstrations import read_episodes
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED

HEADER = "episode,step,state,action,terminated"
ROWS = ["2,0,0,1,0", "2,1,3,0,1", "10,0,0,2,0", "10,1,4,1,0", "10,2,5,,"]
CLEAN = "\n".join([HEADER, *ROWS, ""])
EXPECTED = [([0, 3], [1, 0], ENDED), ([0, 4, 5], [2, 1], CUT_OFF)]


def table(rows, header=HEADER):
    return "\n".join([header, *rows, ""])


def changed(column, change):
    cells = [row.split(",") for row in ROWS]
    for row in cells:
        row[column] = row[column] and change(row[column])
    return table(",".join(row) for row in cells)


SAVED = {
    "clean": CLEAN,
    "rows in any order": table(ROWS[::-1]),
    "steps from 1": changed(1, lambda step: str(int(step) + 1)),
    "no steps": CLEAN.replace("step", "unused"),
    "no steps, interleaved": table([ROWS[i] for i in (2, 0, 3, 1, 4)], HEADER.replace("step", "x")),
    "text ids": changed(0, lambda name: f"run {name}"),
    "3.0 for 3": changed(2, lambda state: f"{state}.0"),
    "numpy.savetxt": "# " + changed(3, lambda action: f"{int(action):.18e}"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": changed(2, lambda state: f"{state}.0").replace(",", ";").replace(".", ","),
    "letter case": table(ROWS, HEADER.title()),
    "synonyms": table(ROWS, "Episode ID,t,observation,action,terminal"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": table('"' + row.replace(",", '","') + '"' for row in ROWS),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN.strip(),
    "empty rows": table(["", ROWS[0], ",,,,", "  ", *ROWS[1:], "", ""]),
    "title": "Each episode, by state\n\nsep=,\n" + CLEAN,
    "extra columns": table([f'7,{row},"a,\nb"' for row in ROWS], f",{HEADER},note"),
    "short last row": CLEAN.replace("5,,", "5"),
    "trailing delimiters": table(f"{row}," for row in ROWS),
    "uneven rows, no steps": CLEAN.replace("step", "x").replace("1,0\n", "1,0,,\n"),
    "NA for no action": CLEAN.replace("5,,", "5,NA,NA"),
    "None for no action": CLEAN.replace("5,,", "5,None,"),
    "words for flags": changed(4, lambda flag: ["FALSE", "True"][int(flag)]),
    "flag on every row": CLEAN.replace("2,0,0,1,0", "2,0,0,1,1"),
    "flag on the final row": CLEAN.replace("4,1,0", "4,1,").replace("5,,", "5,,no"),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved(read, listed, way):
    assert listed(read(SAVED[way])) == EXPECTED


def test_compressed(read, listed):
    assert listed(read(gzip.compress(CLEAN.encode()), "log.csv.gz")) == EXPECTED


def test_parquet(tmp_path, listed):
    columns = {
        "Episode": [2, 2, 10, 10, 10],
        "step": [0.0, 1.0, 0.0, 1.0, 2.0],
        "state": pa.array(list("03045")).dictionary_encode(),
        "action": [1, 0, 2, 1, None],
        "terminated": [False, True, False, False, None],
    }
    parquet.write_table(pa.table(columns), tmp_path / "log.parquet", row_group_size=2)
    assert listed(read_episodes(tmp_path / "log.parquet")) == EXPECTED


def test_names(read, listed):
    episodes = read('episode,state,action\na,"2,5",none\na,"2,6", Réparer\na,"1,0",\n')
    assert listed(episodes) == [(["2,5", "2,6", "1,0"], ["none", "Réparer"], UNSTATED)]


def test_an_accent_is_the_same_in_either_unicode_form(read, listed):
    episodes = read("episode,state,action\n\xe9,us\xe9,0\ne\u0301,use\u0301,1\n")
    assert listed(episodes) == [(["usé", "usé"], [0, 1], UNSTATED)]


def test_vectors(read, listed):
    episodes = read("episode;obs_1;Obs 0;action_0;action_1\n1;True;0,5;1;−2\n1;False;1e3;;\n")
    assert listed(episodes) == [([[0.5, 1], [1000, 0]], [[1, -2]], UNSTATED)]


def test_a_continuous_action_in_one_column(read, listed):
    assert listed(read("episode,obs_0,action\n1,2,-0.25\n")) == [([[2]], [-0.25], UNSTATED)]


def test_endings_are_only_what_the_file_states(read):
    rows = ["a,0,0,1,1", "b,0,0,0,", "c,0,0,,1", "d,0,0,,0", "e,0,0,,"]
    episodes = read(table(rows, "episode,state,action,terminated,truncated"))
    assert episodes.endings.tolist() == [ENDED, CUT_OFF, CUT_OFF, UNSTATED, UNSTATED]


def test_a_shuffled_log_of_many_blocks_whose_last_state_is_a_name(read):
    order = np.random.default_rng(0).permutation(300_000)
    rows = [f"episode {row // 10},{row % 10},{row % 7},{row % 3}," for row in order]
    episodes = read(table([*rows, "episode 29999,10,done"]))
    assert episodes.state_names == [*"0123456", "done"]
    assert (episodes.states == np.arange(300_000) % 7).all()
    assert episodes.has_final.nonzero()[0].tolist() == [29_999]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("10,1,4", "10,1,NaN"), "episode 10, step 1: the state is missing or NaN"),
        (CLEAN.replace("10,1,4", "10,1,"), "episode 10, step 1: the state is missing"),
        (CLEAN.replace("4,1,0", "4,nan,0"), "episode 10, step 1: the action is missing or NaN"),
        (SAVED["steps from 1"].replace("4,1,0", "4,,0"), "episode 10, step 2: the action is"),
        (table(ROWS[:3] + ROWS[4:]), "episode 10: step 1 is missing"),
        (table(ROWS[1:]), "episode 2: step 0 is missing"),
        (CLEAN.replace("10,2,", "10,1e30,"), "episode 10: step 2 is missing"),
        (table([*ROWS, ROWS[3]]), "episode 10: step 1 is repeated"),
        (CLEAN.replace("10,1,", "10,-1,"), "episode 10: the step '-1' is not a whole number"),
        (CLEAN.replace("10,1,", "10,1.5,"), "episode 10: the step '1.5' is not a whole number"),
        (CLEAN.replace("10,1,", ",1,"), "line 5: the row has no episode"),
        (CLEAN.replace("4,1,0", "4,1,maybe"), "episode 10, step 1: terminated is 'maybe'"),
        (CLEAN.replace("0,2,0", "0,2,1"), "episode 10, step 0: terminated is true, but the"),
        (table([*ROWS, "11,0,3,,"]), "episode 11: it has 1 states and 0 actions"),
        (CLEAN.replace("1,4,", '1,"1,200",'), "1,200 may have decimals or a thousands separator"),
        (CLEAN.replace("1,4,", "1,2.000,"), "2.000 may have decimals or a thousands separator"),
        (CLEAN.replace("4,1,0", "4,1,0,9"), "Expected 5 columns, got 6: 10,1,4,1,0,9"),
        (CLEAN.replace("state", "place"), "has no column state.*'place'"),
        (CLEAN.replace("terminated", "State"), "has 2 columns that stand for state"),
        ("episode,obs_0,obs_2,action\n1,0,0,0\n", "the column obs_1 is missing"),
        ("episode,obs_0,action\n1,#DIV/0!,0\n", "episode 1, step 0: obs_0 is '#DIV/0!'"),
        ('episode,obs_0,action\n1,0.5,0\n1,"1,500",0\n', "step 1: obs_0 is '1,500', not a number"),
        ("episode,obs_0,obs_1,action\n1,0,inf,0\n", "episode 1, step 0: the state .*inf"),
        (CLEAN.replace("10,1,4", "10,1,é").encode("cp1252"), "is not UTF-8 near .*10,1,"),
        (CLEAN.replace("5,,", "é").encode("cp1252"), "is not UTF-8"),
        ("episode,state,action\nmon,0,0\nMON,1,0\n", "are the episodes 'MON' and 'mon' one"),
        ("episode,state,action\n7,0,0\n8,0,0\n7.0,1,0\n", "are the episodes '7' and '7.0' one"),
        (HEADER, "holds no episodes"),
        (table([",,,,"]), "holds no episodes"),
        ("", "is empty"),
    ],
)
def test_refusals_name_the_file_the_episode_and_the_value(read, content, message):
    with pytest.raises(InputError, match=rf"log\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["log.pkl", "log.npz", "log.csv"])
def test_a_pickle_is_refused_and_not_run(read, tmp_path, name):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match=r"runs its code.*numpy\.savez"):
        read(pickle.dumps(Marker()), name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [("log.xlsx", "cannot be read"), ("log.parquet", "cannot be read"), ("log.npz", "not an .npz")],
)
def test_other_files(read, name, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, name)


def test_paths_that_hold_no_log(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_episodes(tmp_path / "log.csv")
    with pytest.raises(InputError, match="must be a table"):
        read_episodes(tmp_path)
