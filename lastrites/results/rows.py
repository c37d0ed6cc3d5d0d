"""results.json: one row for each scenario that ran. docs/results.md describes the fields."""

import json
from collections.abc import Sequence
from pathlib import Path

from lastrites.host.files import write_atomically
from lastrites.kube.kinds import Json

FORMAT = 1
RESULTS_FILE = "results.json"
UNRELEASED = "unreleased"  # the version of a build that was given without one


def write_rows(folder: Path, rows: Sequence[Json]) -> None:
    write_atomically(
        folder / RESULTS_FILE, json.dumps({"format": FORMAT, "results": list(rows)}, indent=1) + "\n"
    )


def subject_label(row: Json) -> str:
    """`cluster-api v1.14.2`, or `presets v2.26.0 (model)`: all but upstream's code says what it is."""
    subject = row["subject"]
    origin = "" if subject["origin"] == "upstream" else f" ({subject['origin']})"
    return f"{subject['name']} {subject['version']}{origin}"


def explanation(row: Json) -> list[str]:
    """Why the row has its verdict, line by line."""
    lines = [f"step: {row['step']}"] if row.get("step") else []
    lines += [f"expected: {row['expected']}"] if row.get("expected") else []
    lines += [f"found: {fact}" for fact in row.get("found", [])]
    lines += str(row.get("message", "")).splitlines()
    return lines + (["why:", *(f"  {line}" for line in row["why"])] if row.get("why") else [])
