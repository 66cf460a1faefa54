"""The schema of `conf/experiment/`, and the jobs that an experiment stands for."""

from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from tail_torch.errors import require, require_choice
from tail_torch.report.sweep import Curve, Job, Panel


@dataclass
class CurvePlan:
    label: str
    overrides: str
    metric: str | None = None
    """The value gap, or a neural learner's normalised value, if left out."""
    iterated: bool = False
    """Whether it takes the panel's number of iterations."""
    steps: float = 0
    """Its share of the panel's environment steps, if it takes any."""
    level: bool = False
    """Whether the panel's axis does not apply, so that one job serves every point."""


@dataclass
class Sizes:
    points: list[Any]
    iterations: list[int] = field(default_factory=lambda: [500])
    """One for each point, or one for all."""
    limits: dict[str, int] = field(default_factory=dict)
    """The last point of the curves that cost too much beyond it."""
    fit_from: int = 0
    steps: int = 0


@dataclass
class PanelPlan:
    figure: str
    title: str
    overrides: str
    axis: str
    curves: list[str]
    presets: dict[str, Sizes]


@dataclass
class Plan:
    preset: str
    shared: dict[str, str]
    """The overrides of every job, by preset."""
    curves: dict[str, CurvePlan]
    panels: dict[str, PanelPlan] = field(default_factory=dict)
    only: list[str] = field(default_factory=list)
    """The curves to run now; all of them if empty."""
    keep_policies: bool = False
    """The tabular ones would take over a gigabyte, and the report needs none."""

    def __post_init__(self) -> None:
        require(self.panels, "this experiment has no panels: try +experiment=all")
        for name, panel in self.panels.items():
            presets = [preset for preset in self.shared if preset in panel.presets]
            require_choice("experiment.preset", self.preset, presets)
            for curve in panel.curves:
                require_choice(f"each curve of {name}", curve, self.curves)
        for curve in self.only:
            require_choice("each of experiment.only", curve, self.curves)

    def panel(self, name: str, extra: Job) -> Panel:
        """With `extra`, the user's own overrides, last in every job."""
        plan = self.panels[name]
        sizes = plan.presets[self.preset]
        curves = [
            Curve(self.curves[key].label, self.jobs(name, key, extra), self.curves[key].metric)
            for key in plan.curves
        ]
        note = "; ".join(
            f"{self.curves[key].label} up to {limit:,}"
            for key, limit in sizes.limits.items()
            if key in plan.curves
        )
        return Panel(name, plan.figure, plan.axis, curves, plan.title, note, sizes.fit_from)

    def jobs(self, panel: str, key: str, extra: Job) -> list[Job]:
        plan, curve = self.panels[panel], self.curves[key]
        sizes = plan.presets[self.preset]
        common = f"{curve.overrides} {plan.overrides} {self.shared[self.preset]}".split()
        if curve.steps:
            common.append(f"algo.steps={round(curve.steps * sizes.steps)}")
        if curve.level:
            return [common + extra]
        require(
            len(sizes.iterations) in (1, len(sizes.points)),
            f"{panel} needs one number of iterations, or one for each point",
        )
        return [
            [
                *common,
                f"{plan.axis}={point}",
                *[f"algo.iterations={limit}"] * curve.iterated,
                *extra,
            ]
            for point, limit in zip(sizes.points, cycle(sizes.iterations))
            if point <= sizes.limits.get(key, point)
        ]
