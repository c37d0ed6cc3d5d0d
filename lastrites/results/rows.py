"""results.json: one row for each scenario that ran. docs/results.md describes the fields."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lastrites.errors import BadInput
from lastrites.host.files import write_atomically
from lastrites.kube.kinds import Json
from lastrites.results.verdict import VERDICTS

FORMAT = 1
RESULTS_FILE = "results.json"
UNRELEASED = "unreleased"  # the version of a build that was given without one

# A type, a list of one shape, or a table of shapes in which a name ending in ? may be missing or null.
_ROW = {
    **dict.fromkeys(("scenario", "verdict", "backend", "kubernetes"), str),
    "seconds": int | float,
    "subject": {"name": str, "version": str, "origin": str, "flags?": [str], "build?": str},
    **dict.fromkeys(("claim?", "step?", "expected?", "message?", "evidence?", "outcome?"), str),
    "found?": [str],
    "why?": [str],
    "report?": {"title": str, "url": str},
    "bug?": {"url": str, "affects?": [str], "seen?": [str], "passed?": [str], "disputed?": str},
}


def write_rows(folder: Path, rows: Sequence[Json]) -> None:
    write_encoded_rows(folder, map(encode_row, rows))


def encode_row(row: Json) -> str:
    return json.dumps(row, indent=1)


def write_encoded_rows(folder: Path, rows: Iterable[str]) -> None:
    """A run rewrites the file after each scenario, and must not encode every earlier row again."""
    listed = ",\n".join(rows)
    write_atomically(folder / RESULTS_FILE, f'{{"format": {FORMAT}, "results": [\n{listed}\n]}}\n')


def read_rows(folder: Path, name: str = RESULTS_FILE) -> list[Json]:
    path = folder / name
    try:
        content = json.loads(path.read_bytes())
        _check(content, {"format": int}, "the file")
        if content["format"] != FORMAT:
            raise BadInput(f"{path} has format {content['format']}, and this lastrites reads only {FORMAT}")
        _check(content, {"results": list}, "the file")
        rows: list[Json] = content["results"]
        for number, row in enumerate(rows, 1):
            _check(row, _ROW, f"row {number}")
            if row["verdict"] not in VERDICTS:
                raise ValueError(f"row {number} has the unknown verdict {row['verdict']!r}")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is damaged: {error}. Mend it or move it away") from None
    return rows


def check_destination(folder: Path) -> None:
    """Refuse to write over something that we could not have written."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"--results {folder} is a file, not a folder")
    if (folder / RESULTS_FILE).exists():
        read_rows(folder)


def _check(value: object, shape: Any, place: str) -> None:
    if not isinstance(value, type(shape) if isinstance(shape, dict | list) else shape):
        raise ValueError(f"{place} cannot be {json.dumps(value)[:40]}")
    if isinstance(value, list) and isinstance(shape, list):
        for each in value:
            _check(each, shape[0], f"an item in {place}")
    if isinstance(value, dict):
        for key, inner in shape.items():
            name = key.removesuffix("?")
            if value.get(name) is not None:
                _check(value[name], inner, f"`{name}` of {place}")
            elif name == key:
                raise ValueError(f"{place} has no `{name}`")


def subject_label(row: Json) -> str:
    """`cluster-api v1.14.2`, or `presets v2.26.0 (model)`: all but upstream's code says what it is."""
    subject = row["subject"]
    origin = "" if subject["origin"] == "upstream" else f" ({subject['origin']})"
    return f"{subject['name']} {subject['version']}{origin}"


def explanation(row: Json) -> list[str]:
    """Why the row has its verdict, line by line."""
    lines = [f"step: {row['step']}"] if row.get("step") else []
    lines += [f"expected: {row['expected']}"] if row.get("expected") else []
    lines += [f"found: {fact}" for fact in row.get("found") or []]
    lines += (row.get("message") or "").splitlines()
    return lines + (["why:", *(f"  {line}" for line in row["why"])] if row.get("why") else [])
