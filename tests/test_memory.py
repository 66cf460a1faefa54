import sys
from types import SimpleNamespace

import psutil
import pytest

from tail_torch import InputError, memory
from tail_torch.errors import require_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")
GB = 10**9


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """100 GB free, and control groups that the returned function writes."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * GB))
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/job/step",
            "job/step/memory.max": "max",
            "job/memory.max": 4 * GB,
            "job/memory.current": 3 * GB,
            "job/memory.stat": f"anon {2 * GB}\nactive_file {GB // 2}\ninactive_file {GB // 2}",
        },
        {
            "membership": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc",
            "memory/memory.limit_in_bytes": 4 * GB,
            "memory/memory.usage_in_bytes": 3 * GB,
            "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
        },
    ],
    ids=["a_job_above_its_step", "a_container_of_version_1"],
)
def test_a_control_groups_limit_counts_but_not_its_cached_files(machine, files):
    require_memory(90 * GB, "work")
    machine(files)
    require_memory(1.9 * GB, "work")
    with pytest.raises(InputError, match=r"2\.0 GB is free in this container or job"):
        require_memory(2.1 * GB, "work")


def test_the_limit_on_address_space_counts(machine):
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2 * GB, before[1]))
    try:
        require_memory(1.5 * GB, "work")
        with pytest.raises(InputError, match=r"2\.0 GB is free under ulimit -v"):
            require_memory(3 * GB, "work")
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
