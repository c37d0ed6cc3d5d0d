"""The files that people and pipelines read, all made from the same rows."""

from collections.abc import Sequence
from pathlib import Path

from lastrites.host.files import write_atomically
from lastrites.kube.kinds import Json
from lastrites.report.changes import Change
from lastrites.report.markdown import markdown
from lastrites.results.junit import write_junit
from lastrites.results.rows import write_rows

PAGE_FILE = "report.html"
MARKDOWN_FILE = "summary.md"


def write_reports(
    folder: Path,
    rows: Sequence[Json],
    *,
    reproduced_fails: bool = False,
    changes: Sequence[Change] | None = None,
) -> None:
    """Write results.json, junit.xml, summary.md and report.html. Evidence paths start at `folder`."""
    from lastrites.report.page import page  # Jinja2 is slow to import, and xdist's workers never need it

    write_rows(folder, rows)
    write_junit(folder, rows, reproduced_fails=reproduced_fails)
    write_atomically(folder / MARKDOWN_FILE, markdown(rows, changes))
    write_atomically(folder / PAGE_FILE, page(folder, rows, changes))
