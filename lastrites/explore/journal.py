"""The answer to each job, written down as it comes, so that an interrupted search can resume."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.host.files import read_text, write_atomically
from lastrites.kube.kinds import Json
from lastrites.results.result import Result

JOURNAL_FILE = "search.jsonl"
JOURNAL_MARK = r'\A\{"search": '


class Journal:
    def __init__(self, folder: Path, search: object, *, resume: bool) -> None:
        """`search` is all that the answers depend on. Only its digest is kept, as flags may hold secrets."""
        self._path = folder / JOURNAL_FILE
        self._heading = _heading(search)
        self._lines: list[str] = []
        self._begun = False
        self.replies: dict[str, Json] = {}  # by job
        if resume and self._path.exists():
            self._read()

    def add(self, job: str, reply: Json) -> None:
        if not self._begun:  # only now, so that a search which cannot start leaves an earlier one whole
            write_atomically(self._path, "".join(f"{each}\n" for each in (self._heading, *self._lines)))
            self._begun = True
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps({"job": job, **reply, "result": reply["result"].as_json()}), file=file)

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self) -> None:
        heading, *lines = read_text(self._path).splitlines()
        if heading != self._heading:
            raise BadInput(
                f"the interrupted search in {self._path.parent} had another workload or other options: "
                "give the same ones, or leave out --resume"
            )
        for line in lines:
            with suppress(ValueError, KeyError):  # a kill may have cut it short, and its job is run again
                reply = json.loads(line)
                self.replies[reply["job"]] = reply | {"result": Result.from_json(reply["result"])}
                self._lines.append(line)


def search_of_a_stored_project(folder: Path, run_args: list[str]) -> tuple[str, list[str]] | None:
    """The subject and pytest's arguments, if the journal is of a release that ran a project in the folder."""
    journal = folder / JOURNAL_FILE
    heading = read_text(journal).partition("\n")[0] if journal.exists() else ""
    for tests in folder.glob("operator-*/test_deletion.py"):
        args = [f"--config-file={tests.parent / 'pytest.ini'}", "-pno:cacheprovider"]
        args += ["-plastrites.plugin.short_ids", "--no-header", str(tests.parent), *run_args]
        for name in re.findall(r"subject = '(.*)'", read_text(tests)):
            if _heading((name, args)) == heading:
                return name, args
    return None


def _heading(search: object) -> str:
    return json.dumps({"search": hashlib.sha256(repr(search).encode()).hexdigest()})
