"""The files that people and pipelines read, all made from the same rows."""

from collections.abc import Sequence
from pathlib import Path

from lastrites.host.files import write_atomically
from lastrites.results.changes import Change
from lastrites.results.folder import MARKDOWN_FILE, PAGE_FILE, encode, write_results
from lastrites.results.junit import write_junit
from lastrites.results.markdown import markdown
from lastrites.results.result import Result


def write_reports(
    folder: Path,
    rows: Sequence[Result],
    *,
    reproduced_fails: bool = False,
    changes: Sequence[Change] | None = None,
) -> None:
    """Write results.json, junit.xml, summary.md and report.html. Evidence paths start at `folder`."""
    from lastrites.results.page import page  # Jinja2 is slow to import, and xdist's workers never need it

    write_results(folder, map(encode, rows))
    write_junit(folder, rows, reproduced_fails=reproduced_fails)
    write_atomically(folder / MARKDOWN_FILE, markdown(rows, changes))
    write_atomically(folder / PAGE_FILE, page(folder, rows, changes))
