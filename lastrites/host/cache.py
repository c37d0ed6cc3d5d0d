"""The per-user cache. An entry is a folder, made once under a lock, and appears whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs

from lastrites.errors import LastritesError
from lastrites.host import progress

_INVENTORY = ".inventory.json"


def root() -> Path:
    return Path(os.environ.get("LASTRITES_CACHE") or platformdirs.user_cache_dir("lastrites")).absolute()


def entry(name: str) -> Path:
    return root() / "v1" / name


def cached(name: str, doing: str, make: Callable[[Path], None]) -> Path:
    """The entry's folder. If it is missing or damaged, `make` fills an empty folder to take its place."""
    folder = entry(name)
    if is_whole(folder):
        return folder
    with locked(name, doing):
        if not is_whole(folder):
            if folder.exists():
                progress.say(f"{folder} is damaged and will be replaced")
            with progress.working(doing):
                _replace(folder, make)
    return folder


@contextmanager
def locked(name: str, doing: str) -> Iterator[None]:
    try:
        entry(name).parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{entry(name)}.lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            with progress.working(f"waiting for another process that is {doing}"):
                lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise LastritesError(
            f"{doing} failed: {error}. The cache is {root()}; LASTRITES_CACHE moves it."
        ) from error


def is_whole(folder: Path) -> bool:
    try:
        for name, (size, modified, digest) in json.loads((folder / _INVENTORY).read_text()).items():
            status = (folder / name).stat()
            # Reading every binary would slow each run, so only a file that was touched is read.
            if status.st_size != size or (
                int(status.st_mtime) != modified and _digest(folder / name) != digest
            ):
                return False
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return True


def _replace(folder: Path, make: Callable[[Path], None]) -> None:
    draft = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        make(draft)
        inventory = {
            str(file.relative_to(draft)): (file.stat().st_size, int(file.stat().st_mtime), _digest(file))
            for file in draft.rglob("*")
            if file.is_file()
        }
        (draft / _INVENTORY).write_text(json.dumps(inventory))
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
