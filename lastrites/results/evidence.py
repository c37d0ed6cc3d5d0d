"""What a scenario leaves behind for people: its history, redacted, saved before clean-up changes anything."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lastrites.errors import LastritesError
from lastrites.history.entries import Entry, Key, Log, Revision
from lastrites.history.history import History
from lastrites.history.redaction import Redactor
from lastrites.host.files import write_atomically
from lastrites.kube.kinds import Json

TIMELINE_FILE = "timeline.json"


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:150]


def save_evidence(folder: Path, history: History, redactor: Redactor, witnesses: Sequence[int]) -> None:
    """`witnesses` are the indexes of the entries that show the wrong state."""
    shutil.rmtree(folder, ignore_errors=True)
    entries = [_redacted(entry, redactor) for entry in history.entries[: history.now]]
    latest = {tuple(each["key"].values()): each for each in entries if each["type"] == "revision"}
    left = [{"place": key[0], **each["object"]} for key, each in latest.items() if not each["deleted"]]
    logs: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        if entry["type"] == Log.__name__.lower():
            logs[entry["actor"]].append(entry["text"])

    timeline = {"format": 1, "witnesses": list(witnesses), "entries": entries}
    write_atomically(folder / TIMELINE_FILE, json.dumps(timeline))
    for name, content in {
        "objects": [each for each in left if each["kind"] != "Event"],
        "events": [each for each in left if each["kind"] == "Event"],
        "writes": [each for each in entries if each["type"] == "write"],
    }.items():
        write_atomically(folder / f"{name}.json", json.dumps(content, indent=1))
    for actor, lines in logs.items():
        write_atomically(folder / f"{file_name(actor)}.log", "\n".join(lines) + "\n")


def evidence_of(row: Json, folder: Path) -> Path | None:
    """The row's evidence, if it is there. Results come from other people, so no path may lead outside."""
    try:
        found = (folder / (row.get("evidence") or "")).resolve()
        return found if folder.resolve() in found.parents and found.is_dir() else None
    except (OSError, ValueError):
        return None


def copy_evidence(row: Json, source: Path, target: Path, place: str) -> Json:
    """The row as it reads in the folder `target`, with its evidence copied to `place` there."""
    found = evidence_of(row, source)
    if not found:
        return {name: value for name, value in row.items() if name != "evidence"}
    try:
        if found != (target / place).resolve():
            shutil.rmtree(target / place, ignore_errors=True)
            shutil.copytree(found, target / place, symlinks=True)
    except OSError as error:
        raise LastritesError(f"cannot copy evidence to {target / place}: {error}") from error
    return row | {"evidence": place}


def _redacted(entry: Entry, redactor: Redactor) -> Json:
    def plain(name: str, value: Any) -> Any:
        if isinstance(value, Key):
            return value._asdict()
        if isinstance(entry, Revision) and name == "object":
            return redactor.object(value)
        return redactor.text(value) if name in ("text", "message", "detail", "title") else value

    fields = {name: plain(name, value) for name, value in vars(entry).items()}
    return {"type": type(entry).__name__.lower(), **fields, "seconds": round(entry.seconds, 4)}
