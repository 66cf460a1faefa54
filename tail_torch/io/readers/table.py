"""Episodes from a table with a row for each step, in any order."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tail_torch.errors import InputError, require
from tail_torch.io.episodes import Column, Episodes
from tail_torch.io.layout import ColumnNames
from tail_torch.io.readers import cells
from tail_torch.io.readers.assembly import assemble, endings_of
from tail_torch.io.readers.cells import Cells
from tail_torch.io.readers.described import Described
from tail_torch.io.readers.names import Wanted, spelling
from tail_torch.io.readers.rows import Rows, sorted_rows
from tail_torch.io.readers.sheet import Sheet

EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class _Values:
    values: np.ndarray
    missing: np.ndarray
    names: list[str] | None = None
    columns: list[Column] | None = None


def table_episodes(sheet: Sheet, given: ColumnNames) -> Episodes:
    """The sheet's columns are taken out as they are read, so that a log is not held twice."""
    if _keys(sheet, "action"):
        return _episodes(sheet, given)
    advice = Wanted.of_log(given).advice(sheet.source, sheet.header) if given.action != "" else None
    try:
        return replace(_episodes(sheet, given), action_advice=advice)
    except InputError as error:  # More likely than not, the actions have another name.
        raise InputError(f"{advice}. Without actions: {error}" if advice else error) from error


def _keys(sheet: Sheet, role: str) -> list[str]:
    return [key for key in sheet.places if key.partition("_")[0] == role]


def _episodes(sheet: Sheet, given: ColumnNames) -> Episodes:
    size = len(next(iter(sheet.columns.values())))
    require(size, f"{sheet.source} holds no episodes")
    rows = sorted_rows(sheet, size, consecutive=not given.step and not given.described)
    last = rows.last
    states = _described(rows, given) if given.described else _values(rows, "state")
    rows.refuse_any(states.missing, "the state is missing or NaN")
    if _keys(sheet, "action"):
        actions = _values(rows, "action", _flagged_absent(rows))
    else:
        actions = _Values(np.empty((size, 0)), np.isin(np.arange(size), last))
    has_final = actions.missing[last]
    gaps = actions.missing.copy()
    gaps[last] &= "episode" not in sheet.places  # There, each row must be a decision.
    fault = "the action is missing or NaN, and only an episode's last row may lack it"
    rows.refuse_any(gaps, fault)
    flags = {key: _flag(rows, key, last - has_final) for key in ("terminated", "truncated")}
    with suppress(InputError):
        flags["done"] = _flag(rows, "done", last - has_final)
    return assemble(
        sheet.source,
        rows.ids,
        states.values,
        rows.counts,
        actions.values[~actions.missing],
        rows.counts - has_final,
        endings_of(**flags),
        states.names,
        actions.names,
        rows.first_step,
        returns=_returns(rows, has_final),
        columns=states.columns,
        counted_steps=rows.counted,
    )


def _described(rows: Rows, given: ColumnNames) -> _Values:
    sheet, keys = rows.sheet, _keys(rows.sheet, "state")
    places = [sheet.places[key] for key in keys + _keys(sheet, "action")]
    require(
        len(set(places)) == len(places),
        f"demos.columns.state must list each column once, and not the action's: {given.state}",
    )
    coded = set(map(spelling, given.categories))
    unlisted = ", ".join(sorted(coded - set(map(spelling, given.described))))
    require(not unlisted, f"demos.columns.categories has {unlisted}, which the state does not list")
    columns, values = [], np.empty((len(rows.order), len(keys)))
    for axis, (key, name) in enumerate(zip(keys, given.described, strict=True)):
        column = Described(sheet, key)
        columns.append(column.kind(name, spelling(name) in coded))
        values[:, axis] = column.numbers(columns[-1])[rows.order]
    return _Values(values, np.zeros(len(values), bool), columns=columns)


def _sorted_cells(rows: Rows, key: str) -> Cells:
    texts, places = rows.sheet.take(key)
    column = Cells(texts, places[rows.order])
    if (unclear := cells.thousands_or_decimals(texts)).any():
        fault = f"the {rows.sheet.title(key)} {column.first(unclear)[1]} {cells.TWO_WAYS}"
        rows.refuse_any(unclear[column.places], fault)
    return column


def _require(rows: Rows, key: str, column: Cells, valid: np.ndarray, fault: str) -> None:
    if not valid.all():
        shown = f"{rows.sheet.title(key)} is {column.first(~valid)[1][:100]!r}, {fault}"
        rows.refuse_any(~valid[column.places], shown)


def _flagged_absent(rows: Rows) -> bool:
    """Whether the writer shows, in the flags of a last row, that it spells a gap as `NA`."""
    flags = rows.sheet.columns.get("terminated")
    if flags is None or flags.type != pa.string():
        return False
    lasts = cells.trimmed(flags.take(rows.order[rows.last]).unique())
    return bool(cells.matches(lasts, cells.NO_VALUE).any())


def _values(rows: Rows, role: str, worded_gaps: bool = False) -> _Values:
    """Numbers or names from the column `role`, or vectors from its lists or its parts."""
    sheet = rows.sheet
    if role not in sheet.columns or pa.types.is_nested(sheet.columns[role].type):
        vectors = _vectors(rows, role)
        return _Values(vectors, np.isnan(vectors).all(1))
    texts, places = _sorted_cells(rows, role)
    numbers, missing = cells.numbers(texts), cells.missing(texts)
    whole = (abs(numbers) < EXACT_INTEGERS) & (numbers.round() == numbers)
    if (whole | missing).all():
        return _Values(np.where(whole, numbers, 0).astype(np.int64)[places], missing[places])
    pairs = role == "state" and cells.matches(texts, ",").any()  # 2,5 is a row and a column.
    if not pairs and (~np.isnan(numbers) | missing).all():
        return _Values(numbers[places], missing[places])
    if worded_gaps:
        midway = np.bincount(np.delete(places, rows.last), minlength=len(texts)) > 0
        missing = missing | cells.matches(texts, cells.NO_VALUE) & ~midway
    names, merged = cells.distinct(cells.unguarded(texts.filter(~missing)))
    order = cells.natural_order(names)
    numbering = np.zeros(len(texts), np.int32)
    numbering[~missing] = order.argsort()[merged]
    return _Values(numbering[places], missing[places], names.take(order).to_pylist())


def _vectors(rows: Rows, role: str) -> np.ndarray:
    sheet = rows.sheet
    if role in sheet.columns:
        lists = sheet.columns.pop(role)
        filled = cells.list_items(f"{sheet.source}: {sheet.title(role)}", lists.drop_null())
        require(filled.dtype.kind in "biuf", f"{sheet.source}: each {role} must hold numbers")
        vectors = np.full((len(lists), filled[:1].size), np.nan, np.result_type(filled, "f4"))
        vectors[np.asarray(lists.is_valid())] = filled.reshape(len(filled), -1)
        return vectors[rows.order]
    vectors = np.empty((len(_keys(sheet, role)), len(rows.order)))
    for axis, numbers in enumerate(vectors):
        if f"{role}_{axis}" not in sheet.columns:
            stem = spelling(sheet.title(f"{role}_0")).removesuffix("0")
            raise InputError(f"{sheet.source}: the column {stem}{axis} is missing")
        numbers[:] = _numbers(rows, f"{role}_{axis}")
    return vectors.T


def _numbers(rows: Rows, key: str) -> np.ndarray:
    if (measured := cells.measurements(rows.sheet.columns[key])) is not None:
        del rows.sheet.columns[key]
        return measured[rows.order]
    column = _sorted_cells(rows, key)
    flags = cells.flags(column.texts)  # Python writes a part of a tuple as True or False.
    numbers = np.where(flags >= cells.NO, flags, cells.numbers(column.texts))
    _require(rows, key, column, ~np.isnan(numbers) | (flags == cells.BLANK), "not a number")
    return numbers[column.places]


def _flag(rows: Rows, key: str, last_action: np.ndarray) -> np.ndarray:
    """An episode's flag stands on its last action's row, its final state's, or all its rows."""
    last = rows.last
    if key not in rows.sheet.columns:
        return np.full(len(last), cells.BLANK)
    column = _sorted_cells(rows, key)
    flags = cells.flags(column.texts)
    _require(rows, key, column, flags != cells.UNREADABLE, "not true or false")
    flags = flags[column.places]
    early = flags == cells.YES
    early &= ~np.logical_and.reduceat(early, last + 1 - rows.counts).repeat(rows.counts)
    early[last] = early[last_action] = False
    rows.refuse_any(early, f"{key} is true, but the episode goes on")
    return np.maximum(flags[last], flags[last_action])


def _returns(rows: Rows, has_final: np.ndarray) -> np.ndarray | None:
    """NaN where a step lacks its reward. With a final row, that or the first may lack one."""
    if "reward" not in rows.sheet.columns:
        return None
    try:
        rewards = _numbers(rows, "reward")
    except InputError:
        return None
    firsts, blank = rows.last + 1 - rows.counts, np.isnan(rewards)
    spare = np.where(blank[rows.last], rows.last, firsts)[has_final]
    rewards[spare[blank[spare]]] = 0
    return np.add.reduceat(rewards, firsts)
