"""Writing files so that a reader never sees half of one, and a stranger never sees a key."""

import os
from pathlib import Path

from lastrites.errors import LastritesError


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
