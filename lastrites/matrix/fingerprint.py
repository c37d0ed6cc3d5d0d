"""What tells whether a stored verdict still holds: all the code that had a part in reaching it."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

from lastrites import bundle
from lastrites.matrix.catalogue import Listed

_SOURCE = (".py", ".go", ".yaml", ".yml")


def fingerprint(listed: Listed, backend: str) -> str:
    return _digest([backend.encode(), _harness().encode(), _suite(listed.path).encode()])


@functools.cache
def _harness() -> str:
    """With the bundled subjects, their fakes, and what the suites share."""
    folders = [
        Path(__file__).parents[1],
        *(each for each in map(bundle.ROOT.joinpath, ("subjects", "fakes", "crds")) if each.is_dir()),
        bundle.SUITES,
    ]
    return _digest(_shared_source(path for folder in folders for path in folder.rglob("*")))


@functools.cache
def _suite(scenario_file: Path) -> str:
    """The file and the helpers beside it. A change to another file of scenarios costs only its verdicts."""
    return _digest([scenario_file.read_bytes(), *_shared_source(scenario_file.parent.iterdir())])


def _shared_source(paths: Iterable[Path]) -> list[bytes]:
    shared = [path for path in paths if path.suffix in _SOURCE and not path.name.startswith("test_")]
    return [path.read_bytes() for path in sorted(shared) if path.is_file()]


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
