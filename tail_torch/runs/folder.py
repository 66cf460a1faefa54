"""A run's folder: which run it holds, whether that is finished, and its result file."""

import hashlib
import json
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from tail_torch.errors import InputError
from tail_torch.io.archive import FORMAT, replacing, require_format

RESULT, SETTINGS = "result.json", "settings.json"
STANDARD_KEYS = (
    "seed",
    "value",
    "expert_value",
    "value_gap",
    "expert_distance",
    "iterations",
    "duality_gap",
    "mixture_gap",
    "episodes",
    "steps",
)
OUTPUTS = RESULT, "policy.npz", "policy.csv", "policy.png", "demos*.csv", "events.out.tfevents.*"
NOT_LEARNING = "threads", "checkpoint_seconds"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        require_format(content["format"], path)
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a file that tail-torch wrote: {error}") from error
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT, **content}, indent=1), encoding="utf-8")


class RunFolder:
    """The same run goes on in its folder. Any other first moves the old one into `earlier-N`."""

    def __init__(self, path: Path, settings: dict[str, Any], inputs: list[Path]):
        """`settings` are flat, such as {"env.horizon": 20}; `inputs` are the user's files."""
        self.path, self._inputs = path, {file.resolve() for file in inputs}
        learning = {key: value for key, value in settings.items() if key not in NOT_LEARNING}
        self._identity = {"settings": learning, "inputs": [_digest(file) for file in inputs]}
        self._earlier = read_json(path / SETTINGS) if (path / SETTINGS).exists() else {}
        self._same = self._matches(self._identity["settings"])

    def finished(self) -> dict[str, Any] | None:
        """The result, if this very run has one here."""
        result = self.path / RESULT
        return read_json(result) if self._same and result.exists() else None

    def claim(self, iterations_can_grow: bool) -> Path | None:
        """Make room for this run. Returns where another run's files went, if there were any."""
        for scratch in self.path.glob("checkpoints/.*.npz"):  # From a run that was killed.
            scratch.unlink()
        if self._same:
            return None
        continues = iterations_can_grow and self._only_more_iterations()
        patterns = [*OUTPUTS, SETTINGS, *([] if continues else ["checkpoints"])]
        files = [file for pattern in patterns for file in self.path.glob(pattern)]
        files = [file for file in files if file.resolve() not in self._inputs]
        aside = None
        if files:
            aside = next(p for n in count(1) if not (p := self.path / f"earlier-{n}").exists())
            aside.mkdir()
            for file in files:
                shutil.move(file, aside)
        write_json(self.path / SETTINGS, self._identity)
        return aside

    def finish(self, runs: list[dict[str, Any]], **about: Any) -> dict[str, Any]:
        """Write `result.json`, last of all: it marks the run as finished."""
        result = {"runs": [dict.fromkeys(STANDARD_KEYS) | run for run in runs], **about}
        write_json(self.path / RESULT, result)
        return result

    def _matches(self, settings: Any) -> bool:
        return self._earlier | {"format": 0} == {"format": 0, **self._identity, "settings": settings}

    def _only_more_iterations(self) -> bool:
        settings: Any = self._identity["settings"]
        before = self._earlier.get("settings", {}).get("algo.iterations")
        now = settings.get("algo.iterations")
        return bool(before and now and before < now) and self._matches(
            settings | {"algo.iterations": before}
        )


def _digest(path: Path) -> str:
    """Of a file's or a folder's contents, so that an edited input is another run."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
