"""Reading what users wrote, and writing files so that nobody sees half of one, nor a stranger a key."""

import os
from pathlib import Path
from typing import BinaryIO

import webencodings

from lastrites.errors import BadInput, LastritesError

MIB = 2**20


def read_text(path: Path, *, most_mib: int | None = None) -> str:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), most_mib=most_mib)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, *, most_mib: int | None = None) -> str:
    """UTF-8, or the UTF-16 that Windows PowerShell's `>` writes."""
    content = stream.read(most_mib * MIB + 1 if most_mib else -1)
    if most_mib and len(content) > most_mib * MIB:
        raise BadInput(f"{name} is larger than the limit of {most_mib} MiB")
    try:
        return webencodings.decode(content, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text: save the file as UTF-8") from None


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LastritesError(f"cannot write {path}: {error.strerror}") from error


def write_private(path: Path, content: str | bytes) -> Path:
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise LastritesError(f"cannot write {path}: {error.strerror}") from error
    return path
