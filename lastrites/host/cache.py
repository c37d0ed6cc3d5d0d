"""The per-user cache. An entry is a folder, made once under a lock, and appears whole or not at all."""

import functools
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import filelock
import platformdirs

from lastrites.errors import LastritesError
from lastrites.host import background, occupancy, progress

_IS_FRESH = ContextVar("is_fresh", default=False)
_INVENTORY = ".inventory.json"
_TAG = ".lastrites"
_VERSION = "version"


def root() -> Path:
    return Path(os.environ.get("LASTRITES_CACHE") or platformdirs.user_cache_dir("lastrites")).absolute()


def home() -> Path:
    """The one folder that we write to. The root is the user's choice, and may hold anything."""
    return root() / "v1"


def entry(name: str) -> Path:
    _move_in(home())
    return home() / name


def entries() -> list[Path]:
    """The folder of every finished entry, damaged or not."""
    found = (each.parent for each in home().glob(f"*/*/{_INVENTORY}"))
    return sorted(each for each in found if each.suffix != ".partial")


def size() -> int:
    """In bytes."""
    total = 0
    for folder, _, names in os.walk(home()):
        for name in names:
            with suppress(OSError):
                total += Path(folder, name).lstat().st_size
    return total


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


def remembered(name: str, doing: str, look_up: Callable[[], str]) -> str:
    """A version that is looked up once, so that a warm run needs no network."""

    def note(draft: Path) -> None:
        (draft / _VERSION).write_text(look_up())

    return (cached(name, doing, note) / _VERSION).read_text()


def recall(name: str) -> str | None:
    """What `remembered` has found, if it has been asked."""
    return (entry(name) / _VERSION).read_text() if is_whole(entry(name)) else None


def refreshed(name: str, doing: str, update: Callable[[Path], None]) -> Path:
    """An entry that `update` brings up to date in place, each time. After any failure it starts empty."""
    folder = entry(name)
    if _IS_FRESH.get() and is_whole(folder):
        return folder
    background.slow_work()
    with locked(name, doing), progress.working(doing):
        if not is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        (folder / _INVENTORY).unlink(missing_ok=True)
        update(folder)
        _take_inventory(folder)
    return folder


@contextmanager
def just_refreshed() -> Iterator[None]:
    """For a worker that asks for what another of the same run has just built."""
    before = _IS_FRESH.set(True)
    try:
        yield
    finally:
        _IS_FRESH.reset(before)


def remove() -> None:
    """Delete the cache, unless a run is using it or someone else made the folder."""
    folder = home()
    try:
        with occupancy.vacancy(folder) as vacant:
            if not vacant:
                raise LastritesError(f"a run is using the cache {folder}, so it was left alone")
            if not (folder / _TAG).exists():
                raise LastritesError(f"lastrites did not make {folder}, so it was left alone")
            # The tag goes last, so that an interrupted removal can be finished.
            for each in sorted(folder.iterdir(), key=lambda each: each.name == _TAG):
                if each.is_dir() and not each.is_symlink():
                    shutil.rmtree(each)
                else:
                    each.unlink()
            with suppress(OSError):
                folder.rmdir()
                if not os.environ.get("LASTRITES_CACHE"):
                    root().rmdir()
    except OSError as error:
        raise LastritesError(f"cannot remove the cache {folder}: {error}") from error


@contextmanager
def locked(name: str, doing: str) -> Iterator[None]:
    try:
        entry(name).parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{entry(name)}.lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            background.slow_work()
            with progress.working(f"waiting for another worker or run that is {doing}"):
                lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise LastritesError(
            f"{doing} failed: {error}. The cache is {root()}; LASTRITES_CACHE moves it."
        ) from error


def is_whole(folder: Path, *, reading: bool = False) -> bool:
    """Reading every binary would slow each run, so by default only a file that was touched is read."""
    try:
        for name, (size, modified, digest) in json.loads((folder / _INVENTORY).read_text()).items():
            status = (folder / name).stat()
            suspect = reading or int(status.st_mtime) != modified
            if status.st_size != size or (suspect and _digest(folder / name) != digest):
                return False
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return True


@functools.cache
def _move_in(folder: Path) -> None:
    """Keep `remove` away for as long as this process lives, and tag the folder if it is new."""
    with suppress(OSError):  # a read-only cache can still be read, and a write will explain its own failure
        while True:
            folder.mkdir(parents=True, exist_ok=True)
            occupation = occupancy.occupy(folder)
            if folder.exists() and os.path.samestat(os.fstat(occupation), folder.stat()):
                break
            os.close(occupation)  # it was removed while we waited
        if not any(folder.iterdir()):
            (folder / _TAG).touch()


def _replace(folder: Path, make: Callable[[Path], None]) -> None:
    draft = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        make(draft)
        _take_inventory(draft)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _take_inventory(folder: Path) -> None:
    inventory = {
        str(file.relative_to(folder)): (file.stat().st_size, int(file.stat().st_mtime), _digest(file))
        for file in folder.rglob("*")
        if file.is_file()
    }
    (folder / _INVENTORY).write_text(json.dumps(inventory))


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
