"""A table gives the result of a clean one however it was saved, or a message that says why not."""

import gzip
import io
import pickle
import zipfile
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
    "numpy.savetxt, flags": "# " + changed(4, lambda flag: f"{int(flag):.18e}"),
    "numpy.savetxt, spaces": "# " + CLEAN.replace("5,,", "5,nan,nan").replace(",", " "),
    "plural names": table(ROWS, "episode_index,frame_index,observations,actions,terminals"),
    "space before a quote": table('"' + row.replace(",", '", "') + '"' for row in ROWS),
    "two files joined": table([*ROWS[:2], HEADER, *ROWS[2:]]).replace("step", "x"),
    "prose on two lines": table(
        [f'{row},"a, b,\nc, d, e, f, g, h"' for row in ROWS], HEADER + ",n"
    ),
    "inches in a note": table([f'{row},5" pipe' for row in ROWS], HEADER + ",note"),
    "a useless done": table([f"{row},soon" for row in ROWS], HEADER + ",done"),
    "old Mac": CLEAN.replace("\n", "\r"),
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


@pytest.mark.parametrize("word", ["NA", "None", "null", "N/A"])
@pytest.mark.parametrize("first", ["EU", None])
def test_words_for_no_value_are_names_among_names(read, listed, word, first):
    rows = [f"US,{word},{first or word}", "US,far,EU", f"US,far,{word}"]
    episodes = read(table(rows, "episode,state,action"))
    assert listed(episodes) == [([word, "far", "far"], [first or word, "EU", word], UNSTATED)]


def test_a_final_row_as_r_writes_it(read, listed):
    episodes = read("episode,state,action,terminated\n1,new,run,FALSE\n1,worn,NA,NA\n")
    assert listed(episodes) == [(["new", "worn"], ["run"], CUT_OFF)]


def test_done_tells_the_ending_only_with_timeouts(read):
    rows = ["a,0,0,1,0", "b,0,0,1,1", "c,0,0,0,0"]
    lone = table(rows, "episode,state,actions,done,x")
    assert read(lone).endings.tolist() == [UNSTATED, UNSTATED, CUT_OFF]
    assert read(lone, terminated="done").endings.tolist() == [ENDED, ENDED, CUT_OFF]
    assert read(lone.replace("x", "timeouts")).endings.tolist() == [ENDED, CUT_OFF, CUT_OFF]


@pytest.mark.parametrize(
    ("rewards", "returns"),
    [
        (["1", "2", "-1", "0.5", ""], [3, -0.5]),
        (["1", "2", "", "4", "5"], [3, 9]),
        (["1", "", "3", "4", ""], None),
        (["1", "good", "3", "4", ""], None),
    ],
)
def test_a_reward_column_never_stops_a_log(read, listed, rewards, returns):
    episodes = read(table(map(",".join, zip(ROWS, rewards, strict=True)), HEADER + ",reward"))
    assert listed(episodes) == EXPECTED
    assert (episodes.returns if returns is None else episodes.returns.tolist()) == returns


def test_a_table_without_actions(read, listed, lake):
    episodes = read(CLEAN.replace("action", "move"))
    assert listed(episodes) == [([0, 3], [[]], ENDED), ([0, 4, 5], [[], []], CUT_OFF)]
    advice = r"no column action.*'move'(.|\n)*demos\.columns\.action=move"
    with pytest.raises(InputError, match=advice):
        lake.encode(episodes)
    with pytest.raises(InputError, match=advice):
        read("episode,state,move\n1,0,0\n")


def test_a_named_encoding(read):
    content = "episode,state,action\n1,usé,5 €\n".encode("cp1252")
    assert read(content, encoding=1252).action_names == ["5 €"]
    with pytest.raises(InputError, match=r"demos\.encoding=cp1252"):
        read(content)
    with pytest.raises(InputError, match=r"demos\.encoding must be"):
        read(content, encoding="zip")


def test_vectors_as_lists(tmp_path, listed):
    columns = {
        "observation.state": [[0.5, 1], [2, 3], [4, 5]],
        "action": [None, [0.25], [1]],
        "episode_index": [0, 0, 1],
        "frame_index": [1, 0, 0],
        "next.done": [True, False, False],
    }
    (tmp_path / "data").mkdir()
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/info.json").write_text("{}")
    parquet.write_table(pa.table(columns)[:2], tmp_path / "data/0.parquet")
    parquet.write_table(pa.table(columns)[2:], tmp_path / "data/1.parquet")
    expected = [([[2, 3], [0.5, 1]], [[0.25]], UNSTATED), ([[4, 5]], [[1]], CUT_OFF)]
    assert listed(read_episodes(tmp_path)) == expected
    assert listed(read_episodes(tmp_path / "data/0.parquet")) == expected[:1]


def workbook(**sheets):
    """An .xlsx of sheets that are given as CSV text."""

    def cell(text):
        if text.isdigit() or text.startswith("#"):
            return f'<c t="{"n" if text.isdigit() else "e"}"><v>{text}</v></c>'
        return f'<c t="inlineStr"><is><t>{text}</t></is></c>' if text else "<c/>"

    listing = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = [
        f'<Relationship Id="{name}" Type="{kind}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    ]
    root = f'<Relationship Id="book" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book = f'<workbook xmlns:r="{kind}"><sheets>{listing}</sheets></workbook>'
        file.writestr("xl/workbook.xml", book)
        relations = f"<Relationships>{''.join(links)}</Relationships>"
        file.writestr("xl/_rels/workbook.xml.rels", relations)
        for name, text in sheets.items():
            rows = [f"<row>{''.join(map(cell, row.split(',')))}</row>" for row in text.split("\n")]
            sheet = f"<worksheet><sheetData>{''.join(rows)}</sheetData></worksheet>"
            file.writestr(f"xl/worksheets/{name}.xml", sheet)
    return content.getvalue()


def test_a_workbook(read, listed):
    assert listed(read(workbook(notes="Hello", log="Title\n" + CLEAN), "log.xlsx")) == EXPECTED
    two = workbook(may=table(ROWS[:2]), june=CLEAN)
    assert listed(read(two, "log.xlsx", sheet="june")) == EXPECTED
    with pytest.raises(InputError, match=r"'may', 'june'.*demos\.sheet"):
        read(two, "log.xlsx")
    with pytest.raises(InputError, match="no sheet 'july'"):
        read(two, "log.xlsx", sheet="july")
    with pytest.raises(InputError, match=r"terminated is '#REF!'.*row 3"):
        read(workbook(log=CLEAN.replace("3,0,1", "3,0,#REF!")), "log.xlsx")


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
