"""A run's folder. It may hold the user's files too, so the run lists each file that it writes."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from tail_torch.errors import InputError, require
from tail_torch.io.archive import FORMAT, replacing, require_format
from tail_torch.runs.console import say
from tail_torch.runs.identity import Identity
from tail_torch.runs.migration import learner_has_changed, written_files

RESULT, SETTINGS, POLICY, CHECKPOINTS = "result.json", "settings.json", "policy.npz", "checkpoints"


def read_json(path: Path, *keys: str) -> dict[str, Any]:
    """A file of ours that has `keys`."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        _, version = [content[key] for key in keys], content["format"]
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a file that tail-torch wrote: {error}") from error
    require_format(version, path)
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT, **content}, indent=1), encoding="utf-8")


class RunFolder:
    """The same run goes on in its folder. Any other first moves the old one into `earlier-N`."""

    def __init__(self, path: Path):
        self.path = path
        self._record: dict[str, Any] = {}
        self._names: set[str] = set()
        if os.path.lexists(path / SETTINGS):
            self._record = read_json(path / SETTINGS, "settings", "inputs")
            self._names = set(written_files(self._record, path))

    def finished(self, identity: Identity) -> dict[str, Any] | None:
        """The result, if this very run has one here."""
        if not (self.has(RESULT) and identity.matches(self._record)):
            return None
        result = read_json(self.path / RESULT, "runs", "settings")
        wanted = identity.settings.get("evaluation.episodes")  # Other scores of the same policy.
        return result if result["settings"].get("evaluation.episodes", wanted) == wanted else None

    def has(self, name: str) -> bool:
        return name in self._names and (self.path / name).exists()

    def files(self) -> list[Path]:
        """Those that the run wrote. The list may be anyone's, so it cannot lead elsewhere."""
        found = [*self.path.glob("*"), *self.path.glob(f"{CHECKPOINTS}/*")]
        return [file for file in found if self._name(file) in self._names and file.is_file()]

    def checkpoints(self) -> list[Path]:
        return [file for file in self.files() if file.parent != self.path]

    def require_free(self, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
        """Refuse if writing `names` would replace an input or another file of the user's."""
        for name in names:
            file, way_out = self.path / name, "move it, or choose another hydra.run.dir"
            require(
                not _is_among(file, inputs), f"the run would write over its input {file}: {way_out}"
            )
            require(
                not self._is_taken(name), f"the run would write over your file {file}: {way_out}"
            )

    def reserve(self, *names: str) -> None:
        """List `names` before they are written, so that a kill leaves no file unlisted."""
        self.require_free(names)
        if not self._names.issuperset(names):
            self._names.update(names)
            self._save()

    def adopt(self, files: Iterable[Path]) -> None:
        """List files that a library has just made under names of its own choice."""
        self._names.update(map(self._name, files))
        self._save()

    def free_name(self, name: str) -> str:
        """`name`, or a numbered one if the user has a file of that name."""
        stem, dot, suffix = name.rpartition(".")
        options = (f"{stem}-{number}{dot}{suffix}" if number else name for number in count())
        return next(option for option in options if not self._is_taken(option))

    @contextmanager
    def claimed(self, identity: Identity, has_columns: bool) -> Iterator[None]:
        """Make room for the run. If it is then refused, the folder is put back as it was."""
        self._remove_scratch()
        record, names = self._record, self._names
        changed = learner_has_changed(record, self.checkpoints(), has_columns)
        same = identity.matches(record) and not changed
        if same and not self.has(RESULT):
            self.record(identity)
            yield
            return
        kept = self.checkpoints() if same or (identity.extends(record) and not changed) else []
        moved = [f for f in self.files() if f not in kept and not _is_among(f, identity.inputs)]
        moved.sort(key=lambda file: file.name != RESULT)  # Half a run must not look finished.
        moved += [self.path / SETTINGS] if record else []
        aside = next(p for n in count(1) if not os.path.lexists(p := self.path / f"earlier-{n}"))
        self._move(moved, self.path, aside)
        self._record, self._names = {}, set(map(self._name, kept))
        self.record(identity)
        if moved:
            anew = " Its learner has changed since, so this run starts anew." if changed else ""
            say(f"Moved the folder's earlier run to {aside}.{anew}")
        try:
            yield
        except Exception as error:
            has_work = any(file not in kept for file in self.checkpoints())
            if not has_work or (moved and isinstance(error, InputError)):
                self.remove([file for file in self.files() if file not in kept])
                (self.path / SETTINGS).unlink()
                self._move([aside / self._name(file) for file in reversed(moved)], aside, self.path)
                self._record, self._names = record, names
                if moved:
                    say("Moved it back.")
            raise

    def record(self, identity: Identity) -> None:
        self._record = identity.record(self._record)
        self._save()

    def remove(self, files: Collection[Path]) -> None:
        for file in files:
            file.unlink()
        self._remove_emptied(files)

    def _save(self) -> None:
        write_json(self.path / SETTINGS, self._record | {"files": sorted(self._names)})

    def _is_taken(self, name: str) -> bool:
        return name not in self._names and os.path.lexists(self.path / name)

    def _name(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def _remove_scratch(self) -> None:
        """What a run was writing as it was killed."""
        for file in [*self.path.glob(".*.*"), *self.path.glob(f"{CHECKPOINTS}/.*.*")]:
            _, process, name = file.name.split(".", 2)
            if process.isdigit() and self._name(file.parent / name) in {*self._names, SETTINGS}:
                file.unlink()

    def _move(self, files: Collection[Path], source: Path, target: Path) -> None:
        for file in files:
            place = target / file.relative_to(source)
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, place)
        self._remove_emptied(files)

    def _remove_emptied(self, files: Iterable[Path]) -> None:
        for folder in sorted({file.parent for file in files} - {self.path}, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def _is_among(file: Path, inputs: Collection[Path]) -> bool:
    """Whether `file` is one of `inputs` or lies in one, by whatever links they are named."""
    return any(file.resolve().is_relative_to(path.resolve()) for path in inputs)
