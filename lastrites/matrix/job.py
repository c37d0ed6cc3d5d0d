"""One cell's scenarios: a `lastrites run` in a process of its own, and the folder that keeps its verdicts."""

import os
from collections.abc import Sequence
from pathlib import Path

from lastrites import bundle
from lastrites.matrix.catalogue import Listed
from lastrites.matrix.cells import Cell
from lastrites.matrix.fingerprint import fingerprint
from lastrites.pytest_process import PytestProcess
from lastrites.results.evidence import copy_evidence, distinct_name
from lastrites.results.folder import encode, results_in, write_results
from lastrites.results.result import UNKNOWN, Result
from lastrites.settings import Settings
from lastrites.subject import Choice
from lastrites.versions import is_folder

CELLS_FOLDER = "cells"
FRESH_HELP = "run again what the results folder already has verdicts for"
_BORROWING = ("--kubeconfig", "--kind-image", "--cluster-name")


class Job:
    """`args` go to pytest. With `fresh`, no verdict of an earlier run is kept."""

    def __init__(
        self, cell: Cell, scenarios: Sequence[Listed], args: Sequence[str], settings: Settings, *, fresh: bool
    ) -> None:
        self.cell, self._args, self._backend = cell, args, settings.backend
        self._scenarios = {each.scenario.id: each for each in scenarios}
        self._within = f"{CELLS_FOLDER}/{cell.folder_name}"
        self._folder = settings.results / self._within
        self._stored = {row.scenario: row for row in results_in(self._folder)}
        self._done = {name for name in self._scenarios if not fresh and self._still_holds(name)}
        self._taken: dict[str, Result] = {}
        self._process: PytestProcess | None = None

    @property
    def lacking(self) -> list[Listed]:
        return [each for name, each in self._scenarios.items() if name not in self._done]

    @property
    def rows(self) -> list[Result]:
        """The verdicts so far, with evidence paths that start at the matrix's folder."""
        rows = [self._stored[name] for name in self._scenarios if name in self._done]
        return [row.replace(evidence=row.evidence and f"{self._within}/{row.evidence}") for row in rows]

    @property
    def running(self) -> bool:
        return self._process is not None

    def start(self, scratch: Path) -> None:
        lacking = [f"--cell-scenario={each.nodeid}" for each in self.lacking]
        args = ["-plastrites.plugin.matrix_cell", *lacking, *self.cell.options, *self._args]
        self._process = PytestProcess(bundle.pytest_args(args), scratch)

    def poll(self) -> list[Result]:
        """Store and return the verdicts that are new. When the run has ended, no scenario is left without."""
        assert self._process
        ended = not self._process.running
        news = self._take(self._process.results)
        if ended:
            process, self._process = self._process, None
            message = process.ending()
            process.kill()
            news += [self._store(self._begin(each).replace(message=message)) for each in self.lacking]
        return news

    def interrupt(self) -> None:
        if self._process:
            self._process.interrupt()

    def close(self) -> None:
        """Wait for an interrupted run to clean up its cluster."""
        if self._process:
            self._process.wait()
            self._take(self._process.results)
            self._process.kill()
            self._process = None

    def _take(self, scratch: Path) -> list[Result]:
        news = []
        for row in results_in(scratch):
            # A result comes again after its clean-up, which adds to its time and may spoil its verdict.
            before, self._taken[row.scenario] = self._taken.get(row.scenario), row
            if before != row and row.scenario in self._scenarios:
                place = f"evidence/{distinct_name(row.scenario)}"
                stored = self._store(copy_evidence(row, scratch, self._folder, place))
                if not before or before.verdict != row.verdict:
                    news.append(stored)
        return news

    def _store(self, row: Result) -> Result:
        listed = self._scenarios[row.scenario]
        # Whatever tells this cell from the next must be in its results, even if the subject never started.
        flags = row.subject.flags or self._begin(listed).subject.flags
        subject = row.subject.replace(flags=flags, build=", ".join(map(os.path.relpath, self.cell.paths)))
        stored = row.replace(subject=subject, fingerprint=fingerprint(listed, self._backend))
        self._stored[row.scenario] = stored
        self._done.add(row.scenario)
        write_results(self._folder, map(encode, self._stored.values()))
        return stored

    def _still_holds(self, name: str) -> bool:
        """A user's build or cluster may have changed unseen, and an error is no verdict on the subject."""
        row = self._stored.get(name)
        borrowed = any(arg.startswith(_BORROWING) for arg in self._args)
        if not row or row.verdict == "error" or borrowed or not self.cell.is_release:
            return False
        return row.fingerprint == fingerprint(self._scenarios[name], self._backend)

    def _begin(self, listed: Listed) -> Result:
        kubernetes, choice = self.cell.kubernetes or UNKNOWN, self.cell.choice
        if is_folder(kubernetes):
            kubernetes, choice = os.path.relpath(kubernetes), choice or Choice("folder")
        identity = listed.scenario.subject.identify(choice or Choice("release", f"v{kubernetes}"))
        return Result.begin(
            listed.scenario.as_json(), identity, self.cell.flags, backend=self._backend, kubernetes=kubernetes
        )
