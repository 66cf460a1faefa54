"""`tail-apply`: a saved policy's advice for each row of a table."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tail_torch.cli.process import tune_process
from tail_torch.errors import InputError, require
from tail_torch.io.episodes import Column
from tail_torch.io.export import write_csv
from tail_torch.io.layout import Layout
from tail_torch.io.policies import policy_file
from tail_torch.io.readers import cells
from tail_torch.io.readers.names import Wanted
from tail_torch.io.tables import column_numbers, read_sheet, reading
from tail_torch.protocols import Policy
from tail_torch.runs.console import outlive_closed_pipes, say
from tail_torch.runs.folder import RESULT


def main() -> None:
    """Write a table's rows with a saved policy's advice, its confidence, and whether the case is
    unlike those that the policy learned from."""
    outlive_closed_pipes()
    parser = argparse.ArgumentParser(prog="tail-apply", description=main.__doc__)
    parser.add_argument("policy", type=Path, help="a run's folder, or a policy.npz")
    parser.add_argument("table", type=Path, help="the cases: CSV, Parquet or a workbook")
    parser.add_argument("--out", type=Path, default=Path("advice.csv"), help="default: advice.csv")
    parser.add_argument("--state", nargs="+", metavar="COLUMN", help="if not named as in the log")
    parser.add_argument("--step", metavar="COLUMN", help="if not named as in the log")
    parser.add_argument("--first-step", type=int, choices=(0, 1), help="what steps count from")
    parser.add_argument("--seed", type=int, help="of a policy with several; default: the first")
    parser.add_argument("--encoding", help="of a text file that is not UTF-8")
    parser.add_argument("--sheet", help="of a workbook")
    arguments = parser.parse_args()
    tune_process()
    torch.set_num_threads(1)  # The rows go through in pieces too small for more to help.
    try:
        _apply(arguments)
    except (InputError, OSError) as error:
        message = str(error).replace("demos.encoding=", "--encoding ")
        sys.exit(f"Error: {message.replace('demos.sheet=', '--sheet ')}")


def _apply(arguments: argparse.Namespace) -> None:
    source, out, file = arguments.table.expanduser(), arguments.out, policy_file(arguments.policy)
    require(source.is_file(), f"{source}: no such file")
    _require_free(out, source)
    policy: Any = Policy.load(file)
    seed = policy.seeds[0] if arguments.seed is None else arguments.seed
    require(seed in policy.seeds, f"the policy has the seeds {list(policy.seeds)}, not {seed}")
    logged, run = _logged_names(file), list(policy.seeds).index(seed)
    layout = Layout(encoding=arguments.encoding, sheet=arguments.sheet)
    table, titles = _read(source, layout, _state_titles(policy, arguments.state, logged["state"]))
    require(len(table), f"{source} has no rows")
    states = _states(policy, table.select(titles), source)

    steps = None
    if _uses_steps(policy, run):
        steps = _steps(table, arguments.step, logged["step"], source)
    if steps is not None:
        first = (
            getattr(policy, "first_step", 0)
            if arguments.first_step is None
            else arguments.first_step
        )
        say(f"The table's steps count from {first}; --first-step changes that.")
        steps = steps - first
    actions, confidence, novel = _advise(policy, states, steps, run)

    advice = (
        {"advice": actions}
        if actions.ndim == 1
        else {f"advice_{axis}": part for axis, part in enumerate(actions.T)}
    )
    if (names := getattr(policy, "action_names", None)) is not None:
        advice["advice"] = pa.DictionaryArray.from_arrays(actions, list(names))
    added = advice | {"confidence": confidence.astype(float).round(4), "novel": novel}
    for title, values in added.items():
        while title in table.column_names:  # The user's own column keeps its name.
            title = f"new_{title}"
        table = table.append_column(title, pa.array(values, from_pandas=True))
    write_csv(out, table)
    print(f"Wrote {out}: {len(table):,} rows, of which {novel.sum():,} are novel.")


def _require_free(out: Path, source: Path) -> None:
    require(out.suffix.lower() == ".csv", f"{out}: the table's name must end in .csv")
    if out.is_file():
        require(not out.samefile(source), f"{out} is the table to advise on: choose another --out")
        with out.open("rb") as file:
            header = file.readline(1 << 20).rstrip()
        is_advice = header.endswith(b"novel") and b"confidence," in header
        require(is_advice, f"{out} exists and holds no advice: choose another --out")


def _logged_names(file: Path) -> dict[str, Any]:
    """What the run that wrote the policy called its log's state and step, if it lies beside it."""
    settings = {}
    with suppress(OSError, ValueError, KeyError):
        settings = json.loads(file.with_name(RESULT).read_text("utf-8"))["settings"]
    return {role: settings.get(f"demos.columns.{role}") for role in ("state", "step")}


def _state_titles(policy: Any, typed: list[str] | None, logged: Any) -> list[Sequence[str] | None]:
    """The ways in which a table may give the state. None stands for the usual names."""
    if typed:
        return [typed]
    if hasattr(policy, "columns"):
        return [[column.name for column in policy.columns]]
    named = [logged] if isinstance(logged, str) else logged, getattr(policy, "feature_names", None)
    return [*filter(None, named), None]


def _read(
    path: Path, layout: Layout, ways: list[Sequence[str] | None]
) -> tuple[pa.Table, list[int]]:
    """The whole table, and the places of the state's columns in the first way that it has."""
    faults = []
    for titles in ways:
        named = {f"state_{axis}": title for axis, title in enumerate(titles or ())}
        wanted = Wanted(named) if titles else Wanted(usual=["state"], needed=["state"])
        try:
            with reading(path):
                sheet = read_sheet(path, replace(wanted, whole=True), layout)
        except InputError as fault:
            faults.append(fault)
            continue
        places = wanted.places(path, sheet.header)
        keys = sorted(places, key=lambda key: int(key.partition("_")[2] or 0))
        table = pa.table(list(sheet.columns.values()), names=list(sheet.header))
        return table, [places[key] for key in keys]
    raise faults[0]


def _states(policy: Any, table: pa.Table, source: Path) -> Any:
    """The state's columns, as this kind of policy takes them."""
    if hasattr(policy, "columns"):
        names = [column.name for column in policy.columns]
        require(table.num_columns == len(names), f"--state must name {', '.join(names)} in order")
        return table.rename_columns(names)
    if table.num_columns == 1 and hasattr(policy, "probabilities"):
        texts, places = cells.Cells.of(table[0])
        return np.array(cells.unguarded(texts).to_pylist(), str)[places]
    rows = column_numbers(table, [Column(title) for title in table.column_names], source)
    if (empty := np.isnan(rows).any(1)).any():
        raise InputError(
            f"{source}: row {empty.argmax() + 1} of the data lacks a part of its state"
        )
    return rows


def _uses_steps(policy: Any, run: int) -> bool:
    if hasattr(policy, "advisers"):
        return policy.advisers[run].clock is not None
    return hasattr(policy, "probabilities")


def _steps(table: pa.Table, typed: str | None, logged: str | None, source: Path) -> Any:
    """[N], with NaN for an empty cell; or None, if the table does not number its steps."""
    if typed:
        return column_numbers(table, [Column(typed)], source)[:, 0]
    wanted = Wanted({"step": logged}) if logged else Wanted(usual=["step"], needed=["step"])
    with suppress(InputError):  # There is no such column, or it holds dates.
        title = table.column_names[wanted.places(source, table.column_names)["step"]]
        return column_numbers(table, [Column(title)], source)[:, 0]
    return None


def _advise(policy: Any, states: Any, steps: np.ndarray | None, run: int) -> Sequence[np.ndarray]:
    if steps is None or hasattr(policy, "columns") or not np.isnan(steps).any():
        return policy.advise(states, steps, run)
    given, results = ~np.isnan(steps), policy.advise(states, None, run)
    if given.any():
        for whole, part in zip(
            results, policy.advise(states[given], steps[given], run), strict=True
        ):
            whole[given] = part
    return results
