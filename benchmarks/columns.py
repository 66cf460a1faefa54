#!/usr/bin/env python3
"""The default learner on states with columns, beside scikit-learn's default forest and tree.

These are the tables and the picture of docs/columns.md. Every learner gets the same demonstrations
and takes its likeliest action. Each result is kept in outputs/columns.json, and is not made again
until that file is deleted.
"""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import column_tasks as tasks
import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from harness import TRAIN, header, process, row, run_sections
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from yardstick import yardstick

import tail_torch as tt
from tail_torch.cli.process import tune_process
from tail_torch.tabular.planning import occupancy

ROOT = Path(__file__).parents[1]
KEPT = ROOT / "outputs/columns.json"
TASKS = tasks.DEVELOPMENT | tasks.CHECK
LOGS = tasks.DEVELOPMENT_LOGS | tasks.CHECK_LOGS
COUNTS, SLIP = (5, 50), 0.1
PEERS = {"forest": RandomForestClassifier, "tree": DecisionTreeClassifier}
LEAST_RATIO = 0.01
"""Smaller ratios count as this in a geometric mean, so that no one task can decide it."""


def kept(work: Callable[..., dict], *settings: object) -> dict:
    results = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    key = " ".join(map(str, [work.__name__, *settings]))
    if key not in results:
        results[key] = work(*settings)
        KEPT.write_text(json.dumps(results))
    return results[key]


def write_log(path: Path, values: np.ndarray, actions: np.ndarray) -> list[str]:
    """From [m, H, D] and [m, H]. Returns the names of the state's columns."""
    episodes, steps = np.indices(actions.shape)
    state = {f"x{axis}": values[..., axis] for axis in range(values.shape[-1])}
    columns = {"episode": episodes, "step": steps, **state, "action": actions}
    table = {name: pa.array(cells.ravel(), from_pandas=True) for name, cells in columns.items()}
    pyarrow.csv.write_csv(pa.table(table), path)
    return list(state)


def advice(values, actions, cases, seed, categories=()) -> dict[str, np.ndarray]:
    """What those who have the log alone advise for `cases` [N, 1 + D], which begin with a step."""
    with tempfile.TemporaryDirectory() as folder:
        columns = {"state": write_log(Path(folder, "log.csv"), values, actions)}
        columns["categories"] = categories
        policy = tt.fit(*tt.load_log(Path(folder, "log.csv"), [seed], columns=columns)).policy
    advised = {"alone": np.array(policy.act(cases[:, 1:], cases[:, 0]))}
    for name, peer in PEERS.items():
        model = peer(random_state=seed).fit(with_steps(values), actions.ravel())
        advised[name] = model.predict(cases)
    return advised


def with_steps(values: np.ndarray) -> np.ndarray:
    """[m, H, D] → [m·H, 1 + D]"""
    steps = np.indices(values.shape[:2])[1]
    return np.column_stack([steps.ravel(), values.reshape(steps.size, -1)])


def missed(actions: np.ndarray, advised: np.ndarray, weights: np.ndarray | None = None) -> float:
    """One less the mean recall over the actions that the expert takes."""
    taken = np.bincount(actions, weights)
    found = np.bincount(actions, (advised == actions) * (1 if weights is None else weights))
    return 1 - float(np.mean(found[taken > 0] / taken[taken > 0]))


def in_task(name: str, by_rule: bool, noise: float, count: int, seed: int) -> dict:
    """Each learner's exact gap, share of wrong steps, and missed recall."""
    environment = replace(TASKS[name], expert=tasks.RULES_OF_THUMB[name] if by_rule else None)
    task = tt.make_task(environment, [seed])
    demos, (_, horizon, states, choices) = task.demonstrate(count, noise), task.space.shape
    features, expert = task.space.features[0].numpy(), task.expert[0].argmax(-1).numpy().ravel()
    cells = np.column_stack([np.arange(horizon).repeat(states), np.tile(features, (horizon, 1))])
    advised = advice(features[demos.states[0, :, :-1]], demos.actions[0].numpy(), cells, seed)
    advised["known"] = tt.fit(task, demos).policy.probabilities[0].argmax(-1).ravel()
    usual, scores = occupancy(task.dynamics, task.expert), {}
    for learner, actions in advised.items():
        table = task.space.table(torch.from_numpy(np.eye(choices)[actions]).view(task.space.shape))
        reached = occupancy(task.dynamics, table)
        scores[learner] = {
            "gap": float(((usual - reached) * task.rewards).sum()),
            "wrong": float(reached.sum(-1).flatten().numpy() @ (actions != expert)) / horizon,
            "missed": missed(expert, actions, usual.sum(-1).flatten().numpy()),
        }
    return scores


def in_log(name: str, noise: float, count: int, seed: int) -> dict:
    """The same on 500 new episodes of the expert. It slips only in what is written down."""
    stream = np.random.default_rng(seed)
    (values, actions), (cases, truth) = LOGS[name](stream, count), LOGS[name](stream, 500)
    slips = stream.integers(truth.max() + 1, size=actions.shape)
    actions, truth = np.where(stream.random(actions.shape) < noise, slips, actions), truth.ravel()
    return {
        learner: {"wrong": float(np.mean(advised != truth)), "missed": missed(truth, advised)}
        for learner, advised in advice(values, actions, with_steps(cases), seed, ["x0"]).items()
    }


def means(runs: list[dict], figure: str) -> dict[str, float]:
    return {learner: np.mean([run[learner][figure] for run in runs]) for learner in runs[0]}


def gaps(name: str, count: int) -> dict[str, float]:
    return means([kept(in_task, name, False, 0, count, seed) for seed in range(3)], "gap")


def optimal() -> None:
    """Optimal experts, three seeds: the forest's value gap, and the others' as a part of it."""
    header("task", "episodes", "the forest's gap", "one tree", "log alone", "known transitions")
    for title, group in ("development", tasks.DEVELOPMENT), ("check", tasks.CHECK):
        ratios = []
        for name in group:
            for count in COUNTS:
                gap = gaps(name, count)
                ratios.append([gap[key] / gap["forest"] for key in ("tree", "alone", "known")])
                row(name, count, gap["forest"], *ratios[-1])
        logs = np.maximum(ratios, LEAST_RATIO).T
        row(title, "", "", *(f"{geometric_mean(own):.2f} ({max(own):.2f})" for own in logs))


def mistakes(cases: dict[str, list[dict]], learners: list[str]) -> None:
    header("expert", *learners)
    pooled: dict[str, list[dict]] = {}
    for title, runs in cases.items():
        pooled.setdefault(f"all, {title.partition(', ')[2]}", []).extend(runs)
    for title, runs in (cases | pooled).items():
        wrong, lost = means(runs, "wrong"), means(runs, "missed")
        row(title, *(f"{100 * wrong[key]:.2f} / {100 * lost[key]:.1f}" for key in learners))


def rules() -> None:
    """Rules of thumb, two seeds: wrong steps / one less the mean recall, in per cent."""
    cases = {
        f"{name}, {count}{', slipping' * bool(noise)}": [
            kept(in_task, name, True, noise, count, seed) for seed in range(2)
        ]
        for noise in (0, SLIP)
        for name in tasks.RULES_OF_THUMB
        for count in COUNTS
    }
    mistakes(cases, ["forest", "tree", "alone", "known"])


def readings() -> None:
    """Continuous readings and a rare action, three seeds: the same two figures."""
    cases = {
        f"{name}, {count}{', slipping' * bool(noise)}": [
            kept(in_log, name, noise, count, seed) for seed in range(3)
        ]
        for name in LOGS
        for noise in (0, SLIP)
        for count in COUNTS
    }
    mistakes(cases, ["forest", "tree", "alone"])


def speed() -> None:
    """Whole commands on one thread, and the forest's fit alone on the same log."""
    header("work", "CPU s", "units", "peak GB", "the forest's fit, CPU s")

    def timed(title: str, *command: object, forest: float | str = "") -> None:
        before, whole = yardstick(), process(*command)
        row(
            title,
            whole.seconds,
            2 * whole.seconds / (before + yardstick()),
            whole.gigabytes,
            forest,
        )

    with tempfile.TemporaryDirectory() as name:
        folder, mdp = Path(name), TASKS["servers"].draw(np.random.default_rng(0))
        index, chances = mdp.transitions.indices()[1:].T, mdp.transitions.values()
        arrays = {"transition_index": index, "transition_probability": chances}
        arrays |= {key: getattr(mdp, key) for key in ("initial", "horizon", "features")}
        np.savez(folder / "mdp.npz", rewards=mdp.rewards[0], **arrays)
        known = "env=file", f"env.path={folder}/mdp.npz", "demos.count=50"
        timed("2,880 states, H = 40, 50 episodes", TRAIN, *known, f"hydra.run.dir={folder}/mdp")
        for rows in 10**4, 10**6:
            values, actions = tasks.pumps(np.random.default_rng(0), rows // 40)
            state = ",".join(write_log(folder / "log.csv", values.round(3), actions))
            start = time.process_time()
            RandomForestClassifier().fit(with_steps(values.round(3)), actions.ravel())
            log = f"demos.path={folder}/log.csv", f"demos.columns.state=[{state}]"
            command = TRAIN, *log, "demos.columns.categories=[x0]", f"hydra.run.dir={folder}/{rows}"
            timed(f"a log of {rows:,} rows", *command, forest=time.process_time() - start)
        apply = "-c", "from tail_torch.cli.applying import main; main()", folder / str(rows)
        timed("`tail-apply` on them", *apply, folder / "log.csv", "--out", folder / "advice.csv")


def picture() -> None:
    """Draws docs/figures/columns.png from the results of `optimal`."""
    from matplotlib.figure import Figure

    styles = {
        "tree": ("one tree", "#999999", "s"),
        "alone": ("tail_plus, log alone", "#e69f00", "o"),
        "known": ("tail_plus, known transitions", "#0072b2", "D"),
    }
    figure = Figure(figsize=(8, 3.6), dpi=130, layout="constrained")
    for axes, count in zip(figure.subplots(1, 2, sharex=True, sharey=True), COUNTS, strict=True):
        found = [gaps(name, count) for name in TASKS]
        names = [f"{name}{'*' * (name in tasks.CHECK)}" for name in TASKS]
        axes.axvline(1, color="black", linewidth=1, label="random forest")
        for key, (label, colour, marker) in styles.items():
            ratios = [max(gap[key] / gap["forest"], LEAST_RATIO) for gap in found]
            axes.plot(ratios, names, marker, color=colour, label=label)
        axes.set(xscale="log", title=f"{count} demonstrations", ylim=(len(names) - 0.5, -0.5))
        axes.set_xticks([0.01, 0.1, 0.3, 1, 3], ["≤ 0.01", "0.1", "0.3", "1", "3"])
        axes.grid(axis="y", color="#eeeeee")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "value gap over the forest's (lower is better; * never used for tuning)", size=10
    )
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(ROOT / "docs/figures/columns.png")


if __name__ == "__main__":
    tune_process()
    torch.set_num_threads(1)
    run_sections(__doc__, [optimal, rules, readings, speed, picture])
