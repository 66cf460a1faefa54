"""How to draw a sweep that is not an experiment: which setting is the axis, which the curves."""

from collections.abc import Collection

from tail_torch.errors import require
from tail_torch.report.sweep import Curve, Job, Panel, as_number, settings_of

POOLED = "seed", "seeds"
TASK = "env", "env.id", "env.path"


def infer_panels(jobs: list[Job], figure: str, axis: str | None = None) -> list[Panel]:
    """A panel for each task, and in it a curve for each choice of the other swept settings."""
    varied = swept(jobs)
    listed = ", ".join(varied) or "none"
    require(axis is None or axis in varied, f"--x must be a swept setting ({listed}), not {axis}")
    tasks = _group(jobs, [key for key in varied if key in TASK and key != axis])
    return [_panel(figure, task, own, axis) for task, own in tasks.items()]


def _panel(figure: str, task: str, jobs: list[Job], axis: str | None) -> Panel:
    varied = swept(jobs)

    def suits_axis(key: str) -> tuple[bool, bool, int]:
        is_numeric = all(as_number(value) is not None for value in varied[key])
        return is_numeric, key != "algo", len(varied[key])

    axis = axis or max(varied, key=suits_axis, default="algo")
    # A curve has one algorithm, whose colour it takes.
    groups = _group(jobs, [key for key in varied if key != axis or key == "algo"])
    curves = [Curve(label, own) for label, own in groups.items()]
    return Panel(task or figure, figure, axis, curves, title=task)


def swept(jobs: list[Job]) -> dict[str, set[str | None]]:
    """The settings in which the jobs differ, each with its values."""
    settings = [settings_of(job) for job in jobs]
    values = {key: {other.get(key) for other in settings} for own in settings for key in own}
    return {key: own for key, own in values.items() if len(own) > 1 and key not in POOLED}


def _group(jobs: list[Job], keys: Collection[str]) -> dict[str, list[Job]]:
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        label = " ".join(f"{key}={value}" for key, value in settings_of(job).items() if key in keys)
        groups.setdefault(label, []).append(job)
    return groups
