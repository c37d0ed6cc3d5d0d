"""The files that people and pipelines read, all made from the same rows."""

from collections.abc import Sequence
from pathlib import Path

from lastrites.kube.kinds import Json
from lastrites.results.junit import write_junit
from lastrites.results.rows import write_rows

PAGE_FILE = "report.html"
MARKDOWN_FILE = "summary.md"


def write_reports(folder: Path, rows: Sequence[Json], *, reproduced_fails: bool = False) -> None:
    """Write results.json, junit.xml, summary.md and report.html. Evidence paths start at `folder`."""
    write_rows(folder, rows)
    write_junit(folder, rows, reproduced_fails=reproduced_fails)
