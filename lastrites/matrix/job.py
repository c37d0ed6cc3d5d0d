"""One cell's scenarios: a `lastrites run` in a process of its own, and the folder that keeps its verdicts."""

import contextlib
import hashlib
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from lastrites.history.redaction import Redactor
from lastrites.host.process import Process
from lastrites.kube.kinds import Json
from lastrites.matrix import selection
from lastrites.matrix.catalogue import Listed
from lastrites.matrix.cells import Cell
from lastrites.results.evidence import copy_evidence, file_name
from lastrites.results.rows import RESULTS_FILE, UNRELEASED, read_rows, write_rows
from lastrites.settings import Settings
from lastrites.subject import Choice
from lastrites.text import printable

CELLS_FOLDER = "cells"


class Job:
    """`args` go to pytest. With `fresh`, no verdict of an earlier run is kept."""

    def __init__(
        self, cell: Cell, scenarios: Sequence[Listed], args: Sequence[str], settings: Settings, *, fresh: bool
    ) -> None:
        self.cell, self._args, self._backend = cell, args, settings.backend
        self._scenarios = {each.scenario.id: each for each in scenarios}
        self._within = f"{CELLS_FOLDER}/{cell.folder_name}"
        self._folder = settings.results / self._within
        exists = (self._folder / RESULTS_FILE).exists()
        self._stored = {row["scenario"]: row for row in (read_rows(self._folder) if exists else [])}
        self._done = {name for name in self._scenarios if not fresh and self._still_holds(name)}
        self._taken: dict[str, Json] = {}
        self._process: Process | None = None

    @property
    def lacking(self) -> list[Listed]:
        return [each for name, each in self._scenarios.items() if name not in self._done]

    @property
    def rows(self) -> list[Json]:
        """The verdicts so far, with evidence paths that start at the matrix's folder."""
        rows = [self._stored[name] for name in self._scenarios if name in self._done]
        return [
            row | {"evidence": f"{self._within}/{row['evidence']}"} if row.get("evidence") else row
            for row in rows
        ]

    @property
    def running(self) -> bool:
        return self._process is not None

    def start(self, scratch: Path) -> None:
        self._scratch = scratch
        command = [sys.executable, "-P", "-m", "lastrites", "run", f"-p{selection.__name__}"]
        command += [f"--cell-scenario={each.nodeid}" for each in self.lacking]
        command += [*self.cell.options, f"--results={scratch}", "--color=no", *self._args]
        self._process = Process(str(self.cell), command, on_line=_relay)

    def poll(self) -> list[Json]:
        """Store and return the verdicts that are new. When the run has ended, no scenario is left without."""
        assert self._process
        ended = not self._process.running
        news = self._take()
        if ended:
            process, self._process = self._process, None
            message = f"the run ended with exit code {process.wait()} before this scenario. {process.tail()}"
            process.kill()
            news += [self._store(self._error(each, Redactor().text(message))) for each in self.lacking]
        return news

    def interrupt(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGTERM)

    def close(self) -> None:
        """Wait for an interrupted run to clean up its cluster."""
        if self._process:
            self._process.wait()
            self._take()
            self._process.kill()
            self._process = None

    def _take(self) -> list[Json]:
        news = []
        for row in read_rows(self._scratch) if (self._scratch / RESULTS_FILE).exists() else []:
            name = row["scenario"]
            # A row comes again after its clean-up, which adds to its time and may spoil its verdict.
            before, self._taken[name] = self._taken.get(name), row
            if before != row:
                place = f"evidence/{file_name(name)}"
                stored = self._store(copy_evidence(row, self._scratch, self._folder, place))
                if not before or before["verdict"] != row["verdict"]:
                    news.append(stored)
        return news

    def _store(self, row: Json) -> Json:
        name, subject = row["scenario"], dict(row["subject"])
        # Whatever tells this cell from the next must be in its rows, even if the subject never started.
        subject["flags"] = subject.get("flags") or [Redactor().text(flag) for flag in self.cell.flags]
        if self.cell.choice and self.cell.choice.path:
            subject["build"] = os.path.relpath(self.cell.choice.path)
        self._stored[name] = row | {"subject": subject, "fingerprint": self._fingerprint(name)}
        self._done.add(name)
        write_rows(self._folder, list(self._stored.values()))
        return self._stored[name]

    def _still_holds(self, name: str) -> bool:
        """A user's build or cluster may have changed unseen, and an error is no verdict on the subject."""
        row = self._stored.get(name, {})
        borrowed = any(
            arg.startswith(("--kubeconfig", "--kind-image", "--cluster-name")) for arg in self._args
        )
        constant = self.cell.is_release and not borrowed
        return constant and row.get("fingerprint") == self._fingerprint(name) and row["verdict"] != "error"

    def _fingerprint(self, name: str) -> str:
        conditions = f"{version('lastrites')} {self._backend} ".encode()
        return hashlib.sha256(conditions + self._scenarios[name].path.read_bytes()).hexdigest()[:16]

    def _error(self, listed: Listed, message: str) -> Json:
        kubernetes = self.cell.kubernetes or "unknown"
        identity = listed.scenario.subject.identify(self.cell.choice or Choice("release", f"v{kubernetes}"))
        subject = {
            "name": identity.name,
            "version": identity.version or UNRELEASED,
            "origin": identity.origin,
        }
        row = {"verdict": "error", "outcome": "broken", "seconds": 0.0, "message": message}
        where = {"backend": self._backend, "kubernetes": kubernetes, "subject": subject}
        return listed.scenario.as_json() | row | where


def _relay(line: str) -> None:
    """Downloads and builds take minutes, so what a run says of them is passed on."""
    if said := re.match(r"(?:collect.*?)?(lastrites: .*)", line):
        print(printable(said[1]), file=sys.stderr, flush=True)
