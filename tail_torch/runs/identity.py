"""What makes two commands the same run: the settings that learning uses, and what it reads."""

import hashlib
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from tail_torch.runs.migration import completed_settings

NOT_LEARNING = re.compile(
    r"threads|workers|checkpoint_seconds|export|demos\.save|device|evaluation\..*"
)
LIBRARIES = "tail_torch", "torch", "gymnasium", "__main__", "__mp_main__"
"""Settings name these too, but an upgrade of one is no other run."""

Record = dict[str, Any]
"""The content of a folder's `settings.json`."""


class Identity:
    def __init__(self, settings: dict[str, Any], inputs: Sequence[Path], typed: Sequence[str] = ()):
        """`settings` are flat, such as {"env.horizon": 20}; `typed` are the command's overrides."""
        self.settings, self.inputs, self._typed = settings, inputs, typed
        self._digests = [digest(path) for path in inputs]

    def record(self, earlier: Record) -> Record:
        """With the code that `earlier`, a record of this same run, has seen it load."""
        code = {name: digest(file) for name, file in self._own_code()} | earlier.get("code", {})
        return {"settings": _learning(self.settings), "inputs": self._digests, "code": code}

    def matches(self, record: Record) -> bool:
        return self._differences(record) == set()

    def extends(self, record: Record) -> bool:
        """Whether this is the run of `record` with more iterations, which can go on from there."""
        key = "algo.iterations"
        return (
            self._differences(record) == {key}
            and self.settings.get("solver.step_size") != "theory"  # That depends on the total.
            and 0 < (record["settings"].get(key) or 0) < (self.settings.get(key) or 0)
        )

    def _differences(self, record: Record) -> set[str] | None:
        """The settings that differ, or None if an input or the user's code does."""
        if record.get("inputs") != self._digests:
            return None
        for name, before in record.get("code", {}).items():
            # By the record's own list, since which modules are loaded varies within a sweep.
            if (file := self._source(name)) and digest(file) != before:
                return None
        now = _learning(self.settings)
        then = _learning(completed_settings(record, now, self._typed))
        return {key for key in now.keys() | then.keys() if now.get(key) != then.get(key)}

    def _own_code(self) -> Iterator[tuple[str, Path]]:
        """Loaded modules that are not installed or that a setting names, and the env's files."""
        named = set(re.findall(r"'(\w+)[.:]", repr(list(self.settings.values()))))
        standard = sysconfig.get_path("stdlib")
        for name, module in list(sys.modules.items()):
            package, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or package in LIBRARIES:
                continue
            if package in named or not (file.startswith(standard) or "-packages" in file):
                yield name, Path(file)
        for key in self.settings:
            if key.startswith("env.kwargs.") and (file := self._source(key)):
                yield key, file

    def _source(self, name: str) -> Path | None:
        """The file of a setting or a module. Nothing is imported: the name comes from a file."""
        if name in self.settings:
            value = str(self.settings[name])
            return Path(value) if os.path.isfile(value) else None  # noqa: PTH113  Any text is safe.
        if name in sys.modules:
            file = getattr(sys.modules[name], "__file__", None)
            return Path(file) if file else None
        package, *parts = name.split(".")
        spec = getattr(sys.modules.get(package), "__spec__", None)
        if package not in sys.modules:
            spec = importlib.util.find_spec(package)
        for part in parts:
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        return Path(spec.origin) if spec and spec.origin else None


def _learning(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not NOT_LEARNING.fullmatch(key)}


def digest(path: Path) -> str:
    """Of a file's or a folder's contents."""
    total = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()
