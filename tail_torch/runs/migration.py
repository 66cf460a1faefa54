"""Everything that a run's folder of format 1 needs to go on today."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tail_torch.io.archive import load_state, open_arrays

MOVED_TARGETS = {"tail_torch.settings.DemoSettings": "tail_torch.runs.settings.DemoSettings"}


def completed_settings(
    record: dict[str, Any], now: dict[str, Any], typed: Sequence[str]
) -> dict[str, Any]:
    """The record's settings in today's terms.

    A key that format 1 lacked is at its default, which `now` holds unless the command types it.
    """
    if record["format"] != 1:
        return record["settings"]
    settings = {
        key: MOVED_TARGETS.get(value, value) if key.endswith("_target_") else value
        for key, value in record["settings"].items()
    }
    estimator = settings.get("algo.estimator._target_")
    is_deep = settings.get("policy._target_") not in (None, "torch.nn.Linear")
    if is_deep and estimator == "tail_torch.estimators.TransitionAware":
        settings["algo.estimator._target_"] = "tail_torch.ensemble.Ensemble"  # The one that ran.
    settings["demos.sample"] = False  # It read a file whole.
    if now.get("algo.columns") is False:  # Which is how it learned.
        settings["algo.columns"] = False
    keys = [override.lstrip("+~").partition("=")[0] for override in typed]
    within = tuple(f"{key}." for key in keys if "." in key)
    return {key: now[key] for key in now if not f"{key}.".startswith(within)} | settings


def written_files(record: dict[str, Any], folder: Path) -> list[str]:
    """The files that a run wrote. Format 1 lists none, but it cleared these names as it began."""
    if record["format"] != 1:
        return record["files"]
    settings = record["settings"]
    patterns = ["result.json", "policy.npz", "events.out.tfevents.*", "checkpoints/*.npz"]
    patterns += ["policy.csv"] if settings.get("export") else []
    patterns += ["policy.png"] if settings.get("env") == "gridworld" else []
    if settings.get("demos.save") and not settings.get("demos.path"):
        seeds = range(settings["seed"], settings["seed"] + settings["seeds"])
        patterns += ["demos.csv"] if len(seeds) == 1 else [f"demos-{seed}.csv" for seed in seeds]
    found = (file for pattern in patterns for file in folder.glob(pattern))
    return [file.relative_to(folder).as_posix() for file in found]


def learner_has_changed(record: dict[str, Any], checkpoints: list[Path], has_columns: bool) -> bool:
    """Whether the record's checkpoints hold the inner state of a learner that is gone.

    With `has_columns`, the learner may now use the states' features. That can move its game's
    target, but not its exploration.
    """
    if record.get("format") != 1:
        return False
    in_game = any(file.stem != "exploration" for file in checkpoints)
    is_neural = record["settings"].get("algo._target_", "").startswith("tail_torch.neural.")
    return is_neural or (has_columns and in_game)


def read_checkpoint(path: Path) -> dict[str, Any]:
    saved = load_state(path)
    with open_arrays(path) as arrays:
        if arrays["format"] != 1:
            return saved
    parts = saved["parts"]
    if "world" in parts:
        parts["simulator"] = parts.pop("world")
    for part in parts.values():
        if isinstance(part, dict) and part.keys() == {"episodes", "streams"}:  # A simulator.
            part["spent"] = part.pop("episodes")
    return saved
