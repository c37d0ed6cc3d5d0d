"""Whether a folder is in use. The sign is a lock, which the kernel drops however its process ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def occupy(folder: Path) -> int:
    """Mark the folder as in use until the returned descriptor is closed. Many processes can at once."""
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


@contextmanager
def vacancy(folder: Path) -> Iterator[bool]:
    """Whether nobody occupies the folder. If so, nobody can until the block ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            vacant = True
        except BlockingIOError:
            vacant = False
        yield vacant
    finally:
        os.close(descriptor)
