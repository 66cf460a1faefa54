"""The task of a saved run, from a `result.json` that may be anyone's and so must name no code."""

import re
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from tail_torch.cli.config import flat_items
from tail_torch.errors import InputError, require
from tail_torch.runs.folder import read_json

TASK_OVERRIDE = re.compile(r"[+~]*((env|demos|evaluation)(\.[^=@]+)?|seeds?)(=|$)")


def task_overrides(result: Path, typed: list[str]) -> list[str]:
    """The run's overrides that define its task, then the `typed` ones. `env=` starts afresh."""
    if any(override.startswith("env=") for override in typed):
        return typed
    require(result.exists(), f"there is no {result} to name the policy's task: add env=...")
    stored = read_json(result).get("overrides")
    if not isinstance(stored, list):
        raise InputError(f"{result} lists no overrides: name the policy's task with env=...")
    parser = OverridesParser.create()
    retyped = {override.key_or_group for override in parser.parse_overrides(typed)}
    replayed = []
    for line in filter(TASK_OVERRIDE.match, map(str, stored)):
        override = parser.parse_override(line)
        if override.key_or_group in retyped:
            continue
        if hazard := _hazard(override):
            raise InputError(
                f"{result} sets {line[:200]}, and {hazard} is not taken from a file. "
                "If you trust it, add that setting to the command"
            )
        replayed.append(line)
    return replayed + typed


def _hazard(override: Override) -> str | None:
    """How it could run code. Parsed values are checked, since escapes can disguise the text."""
    values = {override.key_or_group: override.value()}
    if "_target_" in repr(values):
        return "a _target_ to call"
    if "${" in repr(values):
        return "an interpolation"
    if not re.fullmatch(r"[\w-]+", str(values.get("env"))):
        return "anything but the name of an env"  # A path could lead to the file's own YAML.
    for key, value in flat_items(values):
        if (key in ("env.id", "demos.expert") and ":" in str(value)) or "wrappers" in key:
            return "a module to import"
    return None
