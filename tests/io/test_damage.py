"""Rows read equal rows in the file: a damaged log gives the clean result, or the place."""

import random
import re

import pytest

from tail_torch import InputError
from tail_torch.io.encoding import task_from_episodes

PLACE = r"line \d+|episode .*: step \d+|, step \d+"


def clean(stream):
    """A log with a note in some column, and its rows' cells."""
    rows = [["episode", "step", "state", "action", "terminated"]]
    for episode in range(4):
        for step in range(3):
            state, action = ["new", "used", "worn"][step], ["run", "fix"][episode % 2]
            rows.append([f"p{episode}", str(step), state, action, "false"])
    place = stream.choice([0, 3, 5])
    for row in rows:
        row.insert(place, "note" if row is rows[0] else stream.choice(["", "", "seen"]))
    return rows, place


def damaged(stream, rows, note, mark):
    lines = [mark.join(row) + "\n" for row in rows]
    text, body = "".join(lines), len(lines[0])
    kind = stream.choice(["ditto", "quotes", "lost", "added", "cut", "line ends"])
    if kind == "ditto":
        for row in stream.sample(rows[1:], stream.randint(1, 3)):
            row[note] = stream.choice(['"', '"odd', 'odd"', ' "odd'])
        return "".join(mark.join(row) + "\n" for row in rows)
    if kind == "quotes":
        for _ in range(stream.randint(1, 2)):
            at = stream.randrange(body, len(text))
            text = f'{text[:at]}"{text[at:]}'
        return text
    if kind == "lost":
        at = stream.choice([at for at in range(body, len(text)) if text[at] in (mark, "\n")])
        return text[:at] + text[at + 1 :]
    if kind == "added":
        at = stream.randrange(body, len(text))
        return text[:at] + stream.choice([mark, "\n"]) + text[at:]
    if kind == "cut":  # Just after a separator, what is left may be a whole file.
        return text[: -stream.randrange(1, len(lines[-1]) - 1)].rstrip(mark)
    return "".join(line[:-1] + stream.choice(["\n", "\r\n", "\r", "\n\n"]) for line in lines)


@pytest.mark.parametrize("mark", [",", "\t"])
@pytest.mark.parametrize("columns", [{}, {"state": ["state"]}])
def test_a_damaged_log(read, listed, mark, columns):
    refused = 0
    for seed in range(60):
        stream = random.Random(seed)
        rows, note = clean(stream)
        if seed == 0:
            expected = listed(read("\n".join(map(mark.join, rows)), **columns))
        text = damaged(stream, rows, note, mark)
        try:
            episodes = read(text, **columns)
            task_from_episodes(episodes)
        except InputError as error:
            assert re.search(PLACE, str(error)), (text, error)
            refused += 1
        else:
            assert listed(episodes) == expected, text
    assert 20 < refused < 55


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('a,x,go,\na,y,go,"odd\nb,x,go,\n', r'line 3: a quote \("\)'),
        ('a,x,go,"\na,y,go,\nb,x,go,"\nb,y,go,\n', "line 2: a quote"),
        ('a,x,go,"one\ntwo"\n,y,go,\n', "line 4: the row has no episode"),
        ('a,x,go,\na,"y,go,\n', "line 3: a quote"),
        ("a,x,go,\na,y,stop,\na,y,st", "line 4: .*cut off"),
        ("a,x,go,\n" * 3 + "a,2,5,go,\n" * 2, "line 5: it has 5 cells"),
    ],
)
def test_the_line_is_named(read, body, message):
    with pytest.raises(InputError, match=message):
        read("episode,state,action,note\n" + body)


def test_a_word_that_the_end_of_the_file_cuts(read):
    with pytest.raises(InputError, match="line 3: it stops at 'st'"):
        read("episode,state,action\na,x,stop\na,y,st")


def test_an_open_quote_in_a_file_of_many_blocks(read):
    with pytest.raises(InputError, match="line 3: a quote"):
        read('episode,state,action,note\n1,0,0,\n1,0,0,"odd\n' + "2,0,0,\n" * 600_000)
