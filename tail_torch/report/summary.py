"""The few lines that end a run."""

import math
import textwrap
from collections.abc import Sequence
from statistics import fmean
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
    "commonest_action_agreement": "the same for the commonest action",
    "unseen_state_share": "steps in unseen states",
    "unseen_start_share": "starts in unseen states",
    "unseen_cell_share": "steps at an unseen (step, state)",
    "iterations": "iterations",
    "episodes": "episodes played",
    "steps": "environment steps",
}
OF_THE_SOLVER = "estimate_distance", "duality_gap"
"""These can be 0 for a poor policy, so they are left to `result.json`."""
SHARES = tuple(key for key in LABELS if key.endswith(("_share", "_agreement")))
NEVER_NEGATIVE = *SHARES, "expert_distance", "iterations", "episodes", "steps"

Runs = Sequence[dict[str, Any]]


def summarise(runs: Runs, notes: Sequence[str] = ()) -> str:
    """How much was demonstrated, and each known figure's mean over the seeds with its interval."""
    hidden = OF_THE_SOLVER + (SHARES if _known(runs, "value_gap") else ())
    lines = [f"Mean of {len(runs)} seeds, with 95% intervals:" if len(runs) > 1 else "One seed:"]
    for key, label in LABELS.items():
        if key not in hidden and _known(runs, key):
            mean, low, high = map(_number, _figure(runs, key))
            interval = f"[{low}, {high}]" if low != high else ""
            lines.append(f"  {label:<34}{mean:>9}  {interval}".rstrip())
    return "\n".join(_amount(runs) + lines + [textwrap.fill(note, 100) for note in notes])


def _known(runs: Runs, key: str) -> list[Any]:
    return [run[key] for run in runs if run.get(key) is not None]


def _amount(runs: Runs) -> list[str]:
    episodes, steps = _known(runs, "demonstrations"), _known(runs, "demonstrated_steps")
    if not episodes or not steps:
        return []
    varying = " on average" if len(set(steps)) > 1 else ""
    return [f"Demonstrations: {_count(episodes, 'episode')}, {_count(steps, 'step')}{varying}."]


def _count(numbers: Sequence[int], thing: str) -> str:
    count = round(fmean(numbers))
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _figure(runs: Runs, key: str) -> tuple[float, float, float]:
    mean, low, high = mean_interval(_known(runs, key))
    own = _known(runs, f"{key}_interval")
    # Seeds that share a log differ only in how they split it, which hides the log's own chance.
    if own and (len(runs) == 1 or key in SHARES):
        lows, highs = zip(*own, strict=True)
        low, high = min(low, fmean(lows)), max(high, fmean(highs))
    least, most = 0 if key in NEVER_NEGATIVE else -math.inf, 1 if key in SHARES else math.inf
    return mean, max(low, least), min(high, most)


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{round(value, 10) + 0.0:.4g}"
