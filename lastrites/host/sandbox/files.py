"""The files that a container sees: an empty root or an image's, and what is mounted on that."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.host.files import write_private
from lastrites.host.sandbox import bubblewrap

ROOT = Path("/")
_MOST_LINKS = 40  # on the way to one file, as in Linux
_MOST_ENTRIES = 1000  # of a folder that is mounted entry by entry


@dataclass(frozen=True)
class _Mount:
    source: Path
    writable: bool = False
    is_ours: bool = False  # so a mount point may be made in it
    is_link: bool = False  # the source is a symbolic link, which is copied


def resolved(path: Path, locate: Callable[[Path], Path | None]) -> Path:
    """Where the path leads under another root, which no link can leave. `locate` finds its files here."""
    done, to_do, links = ROOT, list(path.parts), 0
    while to_do:
        part = to_do.pop(0)
        step = done.parent if part == ".." else ROOT if part.startswith("/") else done / part
        if (found := locate(step)) and os.path.islink(found):  # noqa: PTH114
            if (links := links + 1) > _MOST_LINKS:
                raise BadInput(f"the symbolic links on the way to {path} go round in a circle")
            to_do[:0] = found.readlink().parts
        else:
            done = step
    return done


class Files:
    """`scratch` is for this container alone, and lasts as long as it does."""

    def __init__(self, scratch: Path, image: Path | None = None) -> None:
        self._scratch, self._image = scratch, image
        self._mounts: dict[Path, _Mount] = {}  # by the path inside

    def mount(self, path: Path, source: Path, *, writable: bool = True) -> None:
        """One of the harness's own folders or files."""
        self._mounts[resolved(path, self.locate)] = _Mount(source, writable, is_ours=True)

    def add_folder(self, path: Path) -> None:
        self.mount(path, self._new_folder())

    def add_file(self, path: Path, content: bytes) -> None:
        self.mount(path, write_private(self._new_folder() / "file", content), writable=False)

    def show(self, path: Path, *, writable: bool = False) -> None:
        """This machine's, at the same path and with the links that lead to it, unless it is there already."""

        def with_links(step: Path) -> Path:
            if os.path.islink(step) and self.locate(step) != step:  # noqa: PTH114
                self._mounts[step] = _Mount(step, is_link=True)
            return step

        if os.path.exists(path) and self.locate(real := resolved(path, with_links)) != real:  # noqa: PTH110
            self._mounts[real] = _Mount(real, writable)

    def lend(self, path: Path) -> None:
        """This machine's, to read, over whatever an image has there."""
        self._mounts[resolved(path, self.locate)] = _Mount(path.resolve())

    def protect(self, path: Path) -> None:
        """If this machine's is in sight, it can only be read."""
        if real := self._in_sight(path):
            self._mounts[real] = _Mount(real)

    def hide(self, path: Path) -> None:
        """If this machine's is in sight, an empty one covers it."""
        if real := self._in_sight(path):
            self.add_folder(real) if real.is_dir() else self.add_file(real, b"")

    def fill_in(self, path: Path, source: Path) -> None:
        """Read-only, where nothing is yet."""
        self._mounts[path] = _Mount(source, is_link=source.is_symlink())

    def has(self, path: Path) -> bool:
        found = self.locate(path)
        return bool(found and os.path.lexists(found)) or any(path in each.parents for each in self._mounts)

    def is_folder(self, path: Path) -> bool:
        """And no link, nor one of the harness's own."""
        found, mount = self.locate(path), self._mounts.get(path)
        return not (mount and mount.is_ours) and (not found or (found.is_dir() and not found.is_symlink()))

    def locate(self, path: Path) -> Path | None:
        """What this machine calls a path inside, which has no link among its parents."""
        for each in (path, *path.parents):
            if mount := self._mounts.get(each):
                return mount.source / path.relative_to(each)
        return self._image and self._image / path.relative_to(ROOT)

    def arguments(self) -> Iterator[str | Path]:
        for path in sorted(self._mounts):
            self._make_room(path)
        if self._image and bubblewrap.has_overlays():
            yield from ("--overlay-src", self._image, "--tmp-overlay", ROOT)
        elif self._image:
            yield from (
                "--bind",
                shutil.copytree(self._image, self._new_folder() / "root", symlinks=True),
                ROOT,
            )
        yield from ("--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/sys", "/sys")
        for path, mount in sorted(self._mounts.items()):
            if mount.is_link:
                yield from ("--symlink", mount.source.readlink(), path)
            else:
                yield from (
                    "--bind-try" if mount.writable or mount.is_ours else "--ro-bind-try",
                    mount.source,
                    path,
                )
        for path, mount in self._mounts.items():
            if mount.is_ours and not mount.writable:
                yield from ("--remount-ro", path)

    def _make_room(self, path: Path) -> None:
        """A folder of this machine's must not gain a mount point, so it is mounted entry by entry instead."""
        while above := next((each for each in path.parents if each in self._mounts), None):
            mount = self._mounts[above]
            if mount.is_ours or os.path.lexists(mount.source / path.relative_to(above)):
                return
            entries = list(mount.source.iterdir())
            if len(entries) > _MOST_ENTRIES:
                raise BadInput(f"cannot mount {path}: {above} has more than {_MOST_ENTRIES} entries")
            self._mounts[above] = _Mount(self._new_folder(), mount.writable, is_ours=True)
            for each in entries:
                self._mounts.setdefault(
                    above / each.name, _Mount(each, mount.writable, is_link=each.is_symlink())
                )

    def _in_sight(self, path: Path) -> Path | None:
        real = Path(os.path.realpath(path))
        return real if os.path.exists(real) and self.locate(real) == real else None  # noqa: PTH110

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))
