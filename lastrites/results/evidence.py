"""The folder in which each scenario's evidence is kept."""

import hashlib
import re
import shutil
from pathlib import Path

from lastrites.errors import LastritesError
from lastrites.results.result import Result

TIMELINE_FILE = "timeline.json"


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:150]


def distinct_name(text: str) -> str:
    """A file name that no other text gets: not `x[<1]` and `x[>1]`, nor `a` and `A` on a Mac."""
    if file_name(text).lower() == text:
        return text
    return f"{file_name(text)}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"


def evidence_of(row: Result, folder: Path) -> Path | None:
    """The row's evidence, if it is there. Results come from other people, so no path may lead outside."""
    try:
        found = (folder / row.evidence).resolve()
        return found if folder.resolve() in found.parents and found.is_dir() else None
    except (OSError, ValueError):
        return None


def copy_evidence(row: Result, source: Path, target: Path, place: str) -> Result:
    """The row as it reads in the folder `target`, with its evidence copied to `place` there."""
    found = evidence_of(row, source)
    if not found:
        return row.replace(evidence="")
    try:
        if found != (target / place).resolve():
            shutil.rmtree(target / place, ignore_errors=True)
            shutil.copytree(found, target / place, symlinks=True)
    except OSError as error:
        raise LastritesError(f"cannot copy evidence to {target / place}: {error}") from error
    return row.replace(evidence=place)
