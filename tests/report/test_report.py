"""The report, on folders of made-up results whose slopes and means are known."""

import csv
import sys

import pytest

from tail_torch.errors import InputError
from tail_torch.report.command import main, report
from tail_torch.report.figures import draw
from tail_torch.report.layout import infer_panels
from tail_torch.report.series import measure
from tail_torch.report.sweep import Sweep, settings_of
from tail_torch.runs.folder import write_json
from tail_torch.runs.sweeps import folder_name


def add_run(folder, command, gaps, first_seed=0, **results):
    job = command.split()
    runs = [
        {"seed": seed, "value_gap": gap, **results} for seed, gap in enumerate(gaps, first_seed)
    ]
    settings = {"algo": "tail", "env": "reset_cliff"} | settings_of(job)
    content = {"runs": runs, "overrides": job, "settings": settings}
    write_json(folder / folder_name(job) / "result.json", content)


def table(folder, name):
    with (folder / "report" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def charts(folder, axis=None):
    sweep = Sweep.read(folder)
    return [measure(sweep, panel) for panel in infer_panels(sweep.jobs, "sweep", axis)]


def test_tables_hold_the_runs_points_and_slopes(tmp_path):
    for horizon in (10, 100, 1000):
        add_run(tmp_path, f"algo=bc env.horizon={horizon}", [horizon**2, 3 * horizon**2])
        gaps = [1e-13, -1e-13] if horizon == 10 else [horizon, horizon]
        add_run(tmp_path, f"algo=tail env.horizon={horizon}", gaps, duality_gap=0.25)
    report(tmp_path)

    assert len(table(tmp_path, "runs")) == 12
    points = {(row["curve"], float(row["x"])): row for row in table(tmp_path, "points")}
    assert float(points["algo=bc", 10]["mean"]) == 200
    assert float(points["algo=tail", 10]["mean"]) == 0
    assert points["algo=tail", 10]["duality_gap"] == "0.25"
    bc, tail = table(tmp_path, "slopes")
    assert (float(bc["slope"]), float(bc["proven_slope"])) == pytest.approx((2, 2))
    assert (float(tail["slope"]), float(tail["proven_slope"])) == pytest.approx((1, 1.5))
    assert (tail["from"], tail["zero_points"]) == ("100.0", "1")
    assert (tmp_path / "report/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "report/sweep.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["report.md", "runs.csv", "slopes.csv", "sweep.pdf"])
def test_a_report_does_not_replace_a_users_file(tmp_path, name):
    add_run(tmp_path, "algo=bc", [1.0])
    (tmp_path / name).write_text("# Report of mine")
    with pytest.raises(InputError, match=f"your file.*{name}"):
        report(tmp_path, out=tmp_path)
    assert [file.read_text() for file in tmp_path.glob("*.*")] == ["# Report of mine"]


def test_users_text_stays_text(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", r"$\broken{$"]
    for name in names:
        add_run(tmp_path, f"demos.path={name}", [-0.5])
    report(tmp_path)

    expected = {"'=1+1", "'+x", "'-x", "'@x", names[-1]}
    assert {row["demos.path"] for row in table(tmp_path, "runs")} == expected
    assert {row["x"] for row in table(tmp_path, "points")} == expected
    assert {row["value_gap"] for row in table(tmp_path, "runs")} == {"-0.5"}


def test_seeds_are_pooled_once_each_and_replaced_runs_are_left_out(tmp_path):
    add_run(tmp_path, "seed=0", [1, 2])
    add_run(tmp_path, "seed=1", [2, 6], first_seed=1)
    (tmp_path / "seed=0/earlier-1").mkdir()
    add_run(tmp_path, "seed=7", [100], first_seed=7)
    (tmp_path / "seed=7/result.json").rename(tmp_path / "seed=0/earlier-1/result.json")
    [chart] = charts(tmp_path)
    assert [point.values for point in chart.series[0].points] == [[1, 2, 6]]


def test_each_task_has_a_panel_and_three_state_shows_absolute_gaps(tmp_path):
    for env in ("garnet", "three_state"):
        for algo in ("bc", "tail"):
            add_run(tmp_path, f"env={env} algo={algo}", [-1, 3])
    garnet, three_state = charts(tmp_path)
    assert [series.points[0].values for series in garnet.series] == [[-1, 3]] * 2
    assert [series.points[0].values for series in three_state.series] == [[1, 3]] * 2


def test_the_axis_is_the_longest_numeric_setting_unless_one_is_named(tmp_path):
    for count in (1, 2):
        for horizon in (1, 2, 3):
            add_run(tmp_path, f"demos.count={count} env.horizon={horizon}", [1])
    [inferred], [named] = charts(tmp_path), charts(tmp_path, "demos.count")
    assert inferred.panel.axis == "env.horizon"
    assert [series.label for series in inferred.series] == ["demos.count=1", "demos.count=2"]
    assert [len(series.points) for series in named.series] == [2, 2, 2]


def test_zero_and_negative_gaps_are_drawn_inside_the_axes(tmp_path):
    for count, gap in [(1, 5), (10, 0.01), (100, 0), (1000, -0.2)]:
        add_run(tmp_path, f"demos.count={count}", [gap])
    [axes] = draw(charts(tmp_path)).axes
    [line] = axes.lines
    assert list(line.get_ydata()) == [5, 0.01, 0, -0.2]
    heights = (axes.transScale + axes.transLimits).transform(line.get_xydata())[:, 1]
    assert 1 > heights[0] > heights[1] > heights[2] > heights[3] > 0


def test_an_algorithm_keeps_its_colour_beside_any_others(tmp_path):
    colours = []
    for algos in (["bc", "fem", "tail"], ["tail"]):
        folder = tmp_path / str(len(algos))
        for algo in algos:
            add_run(folder, f"algo={algo}", [1])
        colours.append([line.get_color() for line in draw(charts(folder)).axes[0].lines])
    assert len(set(colours[0])) == 3
    assert colours[1] == colours[0][-1:]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent: no such folder"),
        (["empty"], "empty holds no runs"),
        (["waiting"], "(?s)no job in waiting has finished.*`algo=bc`: not run"),
        (["foreign"], "is not a file that tail-torch wrote"),
        (["runs", "--x", "env.horizon"], r"--x must be a swept setting \(algo\)"),
        (["runs", "--y", "speed"], "no run has speed; --y can be one of value_gap"),
    ],
)
def test_bad_input_gets_a_message(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["tail-report", *arguments])
    for name in ("empty", "foreign"):
        (tmp_path / name).mkdir()
    (tmp_path / "foreign/result.json").write_text("[1]")
    Sweep(tmp_path / "waiting", [["algo=bc"]]).write()
    for algo in ("bc", "tail"):
        add_run(tmp_path / "runs", f"algo={algo}", [1.0])
    with pytest.raises(SystemExit, match=message):
        main()


def test_folder_names_are_safe_stable_and_distinct():
    assert folder_name(["env.horizon=5", "algo=bc", "threads=2"]) == "algo=bc,env.horizon=5"
    paths = ["../a/b", ".._a_b", "../A/b", "x" * 400, "x" * 401]
    names = [folder_name([f"demos.path={path}"]) for path in paths]
    assert len({name.lower() for name in names}) == len(paths)
    assert all("/" not in name and len(name) < 200 for name in names)
