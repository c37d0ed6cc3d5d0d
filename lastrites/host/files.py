"""Reading what users wrote, and writing files so that nobody sees half of one, nor a stranger a key."""

import json
import os
from pathlib import Path

from lastrites.errors import BadInput, LastritesError

MIB = 2**20


def read_text(path: Path, *, most_mib: int | None = None) -> str:
    """UTF-8, or the UTF-16 that Windows PowerShell's `>` writes."""
    try:
        with path.open("rb") as file:
            content = file.read(most_mib * MIB + 1 if most_mib else -1)
        if most_mib and len(content) > most_mib * MIB:
            raise BadInput(f"{path} is larger than the limit of {most_mib} MiB")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text: save the file as UTF-8") from None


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
