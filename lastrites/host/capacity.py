"""How many workers this machine can take. Each has a control plane, and mostly waits."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from lastrites.host import workspace

_BYTES_OF_A_WORKER = 1.25 * 2**30
_CONTAINERS_LIMIT = Path("/sys/fs/cgroup/memory.max")


def workers_that_fit(*, per_core: float, most: int) -> int:
    memory = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # there is none, or it says `max`
        memory = min(memory, int(_CONTAINERS_LIMIT.read_text()))
    return max(1, min(int(per_core * (os.cpu_count() or 1)), most, int(memory / _BYTES_OF_A_WORKER)))


def cores_for_a_server() -> int:
    """An idle Go thread spins. Beside other workers on two cores, that is a sixth of their CPU time."""
    cores = os.cpu_count() or 1
    return max(1, cores // 2) if workspace.others_exist() else cores
