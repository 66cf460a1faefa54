"""How much more memory this process may take, on a laptop, in a container or on a cluster."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
GROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""Versions 2 and 1 of Linux's control groups: the limit, the use, and the statistics' prefix."""


def free_memory() -> tuple[float, str]:
    """The bytes that the tightest limit leaves, and the words that name that limit."""
    left = {"": float(psutil.virtual_memory().available)}
    if sys.platform == "linux":
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            left[" under ulimit -v"] = limit - process.memory_info().vms
        left[" in this container or job"] = min(_left_in_groups(), default=math.inf)
    tightest = min(left, key=left.__getitem__)
    return max(left[tightest], 0), tightest


def _left_in_groups() -> Iterator[int]:
    """A limit may be set on the process's own control group, or on any above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller in GROUP_FILES:
            group = Path(own.lstrip("/"))
            for folder in group, *group.parents:
                with suppress(
                    OSError, ValueError
                ):  # It is hidden from here, or its limit is "max".
                    yield _left_in(GROUPS / controller / folder, *GROUP_FILES[controller])


def _left_in(folder: Path, limit: str, use: str, prefix: str) -> int:
    unused = int((folder / limit).read_text()) - int((folder / use).read_text())
    # Cached files count as used, but give way.
    statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    return unused + sum(int(statistics.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))
