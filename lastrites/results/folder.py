"""The results folder: who may write there, and its results.json."""

import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lastrites.errors import BadInput, LastritesError
from lastrites.host.files import read_text, write_atomically
from lastrites.results.result import Result

FORMAT = 1
RESULTS_FILE = "results.json"
PAGE_FILE = "report.html"
MARKDOWN_FILE = "summary.md"
JUNIT_FILE = "junit.xml"
NO_CELLS_FILE = "lastrites-no-cells"  # a shard of a matrix that has no results because it had nothing to run

# What stands near the start of each file if lastrites wrote it.
MARKS = {
    PAGE_FILE: r"<title>lastrites: ",
    MARKDOWN_FILE: r"\A## lastrites\s",
    JUNIT_FILE: r'<testsuite name="lastrites"',
}


@contextmanager
def claimed(folder: Path, marks: Mapping[str, str] = MARKS) -> Iterator[None]:
    """Keep other runs out of the folder. Refuses one in which a file of someone else's would be replaced."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"--results {folder} is a file, not a folder")
    with ExitStack() as leaving:
        for made in reversed([each for each in (folder, *folder.parents) if not os.path.lexists(each)]):
            leaving.callback(_remove_if_empty, made)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = os.open(folder, os.O_RDONLY)
            leaving.callback(os.close, lock)
            _check_files(folder, marks)
        except OSError as error:
            raise LastritesError(f"cannot write {folder}: {error.strerror}") from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(
                f"another run is writing to {folder}: give another folder with --results"
            ) from None
        except OSError:
            pass  # NFS cannot lock a folder
        yield


def clear_reports(folder: Path) -> None:
    """For the start of a run, so that one that is killed does not leave the reports of the last."""
    for name in (RESULTS_FILE, NO_CELLS_FILE, *MARKS):
        with suppress(OSError):  # writing them will say what is wrong
            (folder / name).unlink()


def _check_files(folder: Path, marks: Mapping[str, str]) -> None:
    if (folder / RESULTS_FILE).exists():
        read_results(folder / RESULTS_FILE)
    for name, mark in marks.items():
        if (path := folder / name).exists():
            with path.open(encoding="utf-8", errors="replace") as file:
                if not re.search(mark, file.read(1000)):
                    raise BadInput(
                        f"{path} was not written by lastrites, and would be replaced: "
                        "move it, or give another folder with --results"
                    )


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def read_results(path: Path) -> list[Result]:
    try:
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or not isinstance(content.get("format"), int):
            raise ValueError("it has no `format`")
        if content["format"] != FORMAT:
            raise BadInput(f"{path} has format {content['format']}, and this lastrites reads only {FORMAT}")
        if not isinstance(content.get("results"), list):
            raise ValueError("it has no list of `results`")
        return [_read_row(number, row) for number, row in enumerate(content["results"], 1)]
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path} is damaged, or was not written by lastrites: {error}. Mend it or move it away"
        ) from None


def _read_row(number: int, row: object) -> Result:
    try:
        return Result.from_json(row)
    except ValueError as error:
        raise ValueError(f"row {number}: {error}") from None


def results_in(folder: Path) -> list[Result]:
    return read_results(folder / RESULTS_FILE) if (folder / RESULTS_FILE).exists() else []


def encode(result: Result) -> str:
    return json.dumps(result.as_json(), indent=1)


def write_results(folder: Path, encoded: Iterable[str]) -> None:
    """A run rewrites the file after each scenario, and must not encode every earlier result again."""
    listed = ",\n".join(encoded)
    write_atomically(folder / RESULTS_FILE, f'{{"format": {FORMAT}, "results": [\n{listed}\n]}}\n')
