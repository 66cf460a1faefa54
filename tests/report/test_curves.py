"""Learning curves, on folders of made-up runs."""

import csv

import numpy as np
import pytest
from scipy import stats

from tail_torch.errors import InputError
from tail_torch.report.command import report
from tail_torch.report.curves import OVERALL, final_scores, learning_curves
from tail_torch.report.sweep import Sweep, settings_of
from tail_torch.runs.folder import write_json
from tail_torch.runs.sweeps import folder_name


def add_run(folder, command, finals, steps=(0, 50, 100), first_seed=0, expert=True):
    """Each seed's score rises in a straight line to its final one; a return is 1000 scores."""
    job, seeds = ["env=gym", *command.split()], dict(enumerate(finals, first_seed))
    runs = [{"seed": seed, "value": 1000.0 * final} for seed, final in seeds.items()]
    home = folder / folder_name(job)
    write_json(home / "result.json", {"runs": runs, "overrides": job, "settings": settings_of(job)})
    lines = ["seed,steps,value,normalised_value"]
    for seed, final in seeds.items():
        for step in steps:
            score = final * (step / steps[-1] if steps[-1] else 1)
            lines.append(f"{seed},{step},{1000 * score},{score if expert else ''}")
    (home / "curve.csv").write_text("\n".join(lines))
    return home


def curves(folder):
    charts = learning_curves(Sweep.read(folder))
    return {chart.title: {own.label: own for own in chart.series} for chart in charts}


def test_the_report_has_each_task_and_the_middle_of_all(tmp_path, capsys):
    finals = np.random.default_rng(0).random((3, 4))
    for task, own in zip("ABC", finals, strict=True):
        add_run(tmp_path, f"algo=gail env.id={task} demos.path={task}.npz", own)
        add_run(tmp_path, f"algo=neural_bc env.id={task}", own / 2, steps=[0])
    add_run(tmp_path, "algo=dac env.id=A", [1.0])
    report(tmp_path)

    with (tmp_path / "report/curves.csv").open() as file:
        rows = {(row["task"], row["curve"], row["steps"]): row for row in csv.DictReader(file)}
    middle = stats.trim_mean(finals.ravel(), 0.25)
    for key, score in {
        ("B", "gail", "50"): finals[1].mean() / 2,
        (OVERALL, "gail", "100"): middle,
        (OVERALL, "neural_bc", "0"): middle / 2,
    }.items():
        assert float(rows[key]["low"]) < float(rows[key]["score"]) < float(rows[key]["high"])
        assert float(rows[key]["score"]) == pytest.approx(score)
    assert rows["A", "dac", "100"]["low"] == "" and (OVERALL, "dac", "100") not in rows
    assert f"{middle:.2f} [" in capsys.readouterr().out
    assert (tmp_path / "report/curves.png").read_bytes().startswith(b"\x89PNG")


def test_seeds_are_pooled_and_variants_are_not(tmp_path):
    add_run(tmp_path, "algo=gail env.id=A demos.count=1", [1.0])
    add_run(tmp_path, "algo=gail env.id=A demos.count=1 seed=1", [3.0], (20, 100), first_seed=1)
    add_run(tmp_path, "algo=gail env.id=A demos.count=4", [9.0])
    (found,) = curves(tmp_path).values()
    assert set(found) == {"gail demos.count=1", "gail demos.count=4"}
    pooled = found["gail demos.count=1"]
    assert pooled.steps.tolist() == [20, 50, 100] and pooled.score[0] == pytest.approx([0.4, 1, 2])


def test_a_task_without_an_expert_shows_returns_and_stays_out_of_the_middle(tmp_path):
    add_run(tmp_path, "algo=gail env.id=A", [0.5])
    add_run(tmp_path, "algo=gail env.id=B", [0.7], expert=False)
    table = final_scores(learning_curves(Sweep.read(tmp_path)))
    assert table == [{"curve": "gail", "A": "0.50", "B (return)": "700"}]


@pytest.mark.parametrize("text", ["", "x,y\n1,2", "seed,steps,value,normalised_value\n0"])
def test_a_damaged_curve_is_named(tmp_path, text):
    (add_run(tmp_path, "algo=gail env.id=A", [0.5]) / "curve.csv").write_text(text)
    with pytest.raises(InputError, match=r"curve\.csv"):
        curves(tmp_path)
