"""What a scenario leaves behind for people: its history, redacted, saved before clean-up changes anything."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lastrites.errors import LastritesError
from lastrites.history.entries import STORED_CLUSTER, Entry, Key, Revision
from lastrites.history.history import History
from lastrites.history.redaction import Redactor
from lastrites.host.files import write_atomically
from lastrites.kube.kinds import Json
from lastrites.names import OUTSIDE
from lastrites.results.evidence import TIMELINE_FILE, file_name


def save_evidence(folder: Path, history: History, redactor: Redactor, witnesses: Sequence[int]) -> None:
    """`witnesses` are the indexes of the entries that show the wrong state."""
    shutil.rmtree(folder, ignore_errors=True)
    entries = [_redacted(entry, redactor) for entry in history.entries[: history.now]]
    latest = {tuple(each["key"].values()): each for each in entries if each["type"] == "revision"}
    left = [{STORED_CLUSTER: key[0], **each["object"]} for key, each in latest.items() if not each["deleted"]]

    timeline = {"format": 1, "witnesses": list(witnesses), "entries": entries}
    write_atomically(folder / TIMELINE_FILE, json.dumps(timeline))
    for name, content in {
        "objects": [each for each in left if each["kind"] != "Event"],
        "events": [each for each in left if each["kind"] == "Event"],
        "writes": [each for each in entries if each["type"] == "write"],
    }.items():
        write_atomically(folder / f"{name}.json", json.dumps(content, indent=1))
    for actor in history.logs.actors:
        _save_log(folder / f"{file_name(actor)}.log", history, actor, redactor)


def _save_log(path: Path, history: History, actor: str, redactor: Redactor) -> None:
    """A line at a time, as a log can be of any size."""
    try:
        with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
            history.logs.replay(actor, lambda line: file.write(redactor.text(line) + "\n"))
    except OSError as error:
        raise LastritesError(f"cannot write {path}: {error.strerror}") from error


def _redacted(entry: Entry, redactor: Redactor) -> Json:
    def plain(name: str, value: Any) -> Any:
        if isinstance(value, Key):
            # A thing outside is named by a line of the user's inventory.
            return (
                value._replace(name=redactor.text(value.name)).as_json()
                if value.cluster == OUTSIDE
                else value.as_json()
            )
        if isinstance(entry, Revision) and name == "object":
            return redactor.object(value)
        return redactor.text(value) if name in ("text", "message", "detail", "title", "method") else value

    stored_as = dict.fromkeys(("cluster", "server"), STORED_CLUSTER)
    fields = {stored_as.get(name, name): plain(name, value) for name, value in vars(entry).items()}
    return {"type": type(entry).__name__.lower(), **fields, "seconds": round(entry.seconds, 4)}
