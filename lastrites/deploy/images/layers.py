"""Unpacks an image's layers into one folder. Whatever their names and links say, nothing leaves it."""

import os
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lastrites.deploy.images.image import Image, opened
from lastrites.errors import BadInput
from lastrites.host import conda
from lastrites.host.sandbox.files import ROOT, resolved

MOST_GIB, MOST_FILES = 16, 1_000_000
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_ZSTD = b"\x28\xb5\x2f\xfd"


def unpacked(image: Image, folder: Path) -> Path:
    """Its root, which is made in `folder` the first time."""
    root = folder / f"image-{image.id}"
    if not root.exists():
        draft = _Root(Path(tempfile.mkdtemp(dir=folder)))
        try:
            for name in image.layers:
                with opened(image.source, name) as file, _layer(file) as layer:
                    draft.apply(layer)
        except (OSError, tarfile.TarError, EOFError, zlib.error, ValueError, BadInput) as error:
            shutil.rmtree(draft.path, ignore_errors=True)
            raise BadInput(f"cannot unpack the image {image.name}: {error}") from None
        draft.path.chmod(0o755)
        draft.path.rename(root)
    return root


@contextmanager
def _layer(file: IO[bytes]) -> Iterator[tarfile.TarFile]:
    is_zstd = file.read(len(_ZSTD)) == _ZSTD
    file.seek(0)
    if not is_zstd:
        with tarfile.open(fileobj=file) as layer:
            yield layer
        return
    with tempfile.NamedTemporaryFile() as packed:  # tarfile reads it only from Python 3.14
        shutil.copyfileobj(file, packed)
        packed.flush()
        command = [str(conda.install("zstd").program("zstd")), "-dcq", packed.name]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE) as zstd,
            tarfile.open(fileobj=zstd.stdout, mode="r|") as layer,
        ):
            yield layer


class _Root:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes = self._files = 0

    def apply(self, layer: tarfile.TarFile) -> None:
        own: set[Path] = set()  # a whiteout hides only what lower layers have
        for member in layer:
            self._count(member)
            target = self._locate(member.name)
            if target.name == _OPAQUE:
                _empty(target.parent, own)
            elif target.name.startswith(_WHITEOUT):
                hidden = target.name.removeprefix(_WHITEOUT)
                if hidden not in ("", ".", "..") and target.with_name(hidden) not in own:
                    _remove(target.with_name(hidden))
            elif target != self.path:
                own.update((target, *target.parents))
                self._write(layer, member, target)

    def _count(self, member: tarfile.TarInfo) -> None:
        self._bytes, self._files = self._bytes + member.size, self._files + 1
        if self._bytes > MOST_GIB * 2**30 or self._files > MOST_FILES:
            raise BadInput(f"it is over the limit of {MOST_GIB} GiB or {MOST_FILES:,} files")

    def _locate(self, name: str) -> Path:
        """The links among its parents lead where they would in a container. Its own is not followed."""
        inside = Path(os.path.normpath("/" + name.lstrip("/")))
        return self._under(resolved(inside.parent, self._under)) / inside.name

    def _under(self, inside: Path) -> Path:
        return self.path / inside.relative_to(ROOT)

    def _write(self, layer: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
        """Devices and pipes are left out, and so is the set-user-ID bit."""
        if not (member.isdir() and _is_folder(target)):
            _remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            target.mkdir(exist_ok=True)
            target.chmod(member.mode & 0o1777 | 0o700)
        elif member.issym():
            target.symlink_to(member.linkname)
        elif member.islnk():
            self._link(self._locate(member.linkname), target)
        elif member.isfile() and (content := layer.extractfile(member)):
            with target.open("xb") as file:
                shutil.copyfileobj(content, file)
            target.chmod(member.mode & 0o777 | 0o400 | (0o100 if member.mode & 0o111 else 0))
            os.utime(target, (member.mtime, member.mtime))  # or Python would compile its modules again

    def _link(self, original: Path, target: Path) -> None:
        if original.is_symlink():
            target.symlink_to(original.readlink())
        elif original.is_file():
            target.hardlink_to(original)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _remove(path: Path) -> None:
    shutil.rmtree(path) if _is_folder(path) else path.unlink(missing_ok=True)


def _empty(folder: Path, keeping: set[Path]) -> None:
    for each in list(folder.iterdir()) if _is_folder(folder) else ():
        _empty(each, keeping) if each in keeping else _remove(each)
