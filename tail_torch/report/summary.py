"""The few lines that end a run."""

import textwrap
from collections.abc import Sequence
from typing import Any

from tail_torch.report.statistics import mean_interval

LABELS = {
    "value_gap": "value gap",
    "mixture_gap": "mixture gap",
    "value": "value",
    "normalised_value": "normalised value",
    "expert_value": "expert's value",
    "expert_distance": "distance to the expert",
    "estimate_distance": "distance to the estimate",
    "duality_gap": "duality gap",
    "held_out_agreement": "held-out agreement",
    "unseen_cell_share": "share in unseen (step, state)",
    "unseen_state_share": "share in unseen states",
    "iterations": "iterations",
    "episodes": "episodes",
    "steps": "environment steps",
}
ONLY_WITHOUT_GAP = "estimate_distance", "unseen_cell_share", "unseen_state_share"


def summarise(runs: Sequence[dict[str, Any]], notes: Sequence[str] = ()) -> str:
    """Each known figure's mean over the seeds, with its 95% interval."""
    has_gap = runs[0].get("value_gap") is not None
    lines = [f"Mean of {len(runs)} seeds, with 95% intervals:" if len(runs) > 1 else "One seed:"]
    for key, label in LABELS.items():
        values = [run[key] for run in runs if run.get(key) is not None]
        if not values or (has_gap and key in ONLY_WITHOUT_GAP):
            continue
        mean, low, high = mean_interval(values)
        if len(runs) == 1 and f"{key}_interval" in runs[0]:
            low, high = runs[0][f"{key}_interval"]
        interval = f"[{_number(low)}, {_number(high)}]" if _number(low) != _number(high) else ""
        lines.append(f"  {label:<30}{_number(mean):>9}  {interval}".rstrip())
    return "\n".join(lines + [textwrap.fill(note, 100) for note in notes])


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{round(value, 10) + 0.0:.4g}"
