"""One run of one scenario: its parts, put together, and their lifetime."""

import os
import secrets
from contextlib import ExitStack
from functools import cached_property

from lastrites.environment.control_plane import Capability, ControlPlane
from lastrites.environment.environment import Environment
from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.entries import Entry, Revision
from lastrites.history.history import History
from lastrites.history.redaction import Redactor
from lastrites.kube.kinds import CRD
from lastrites.proxy.faults import Faults
from lastrites.scenario.cleanup import sweep
from lastrites.scenario.clusters import Clusters
from lastrites.scenario.liveness import Liveness, patience_with
from lastrites.scenario.recorder import Recorder
from lastrites.scenario.remarks import Remarks
from lastrites.scenario.steps import Steps
from lastrites.scenario.waiting import Waiter
from lastrites.subject import KUBERNETES, Build, Subject


class ScenarioRun:
    def __init__(self, environment: Environment, subject: Subject, setup: ClusterSetup | None = None) -> None:
        self.id, self.subject = secrets.token_hex(4), subject
        self.history, self.redactor, self.remarks = History(), Redactor(), Remarks()
        self.steps, self.faults = Steps(self.history), Faults(self.history)
        self.waiter = Waiter(self.history, patience_with(subject))
        self.clusters = Clusters(environment, setup or ClusterSetup.of(subject), self._join)
        self.liveness = Liveness(subject, self.id, self.history, self.waiter, self.faults, self.clusters)
        self.lifetime = ExitStack()  # unwound when the scenario ends
        for kind, fields in subject.secret_fields.items():
            self.redactor.hide_fields(kind, *fields)
        if build := environment.builds.get(subject):
            self._learn_secrets_of(build)
        self.lifetime.callback(self.history.logs.close)
        self.history.listeners.append(self._learn_secrets)

    def __enter__(self) -> "ScenarioRun":
        self.clusters.environment.receive(self.subject, self.clusters.setup)
        _running.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _running.remove(self)
        self.faults.lift_all()
        self.lifetime.close()

    @cached_property
    def build(self) -> Build:
        return self.clusters.environment.builds[self.subject]

    def needs_own_subject(self, control: str) -> None:
        """Skip the scenario unless the harness started the subject, and so has this control over it."""
        plane = self.clusters.environment.plane
        if not (
            self.build.programs or (self.subject is KUBERNETES and plane().can(Capability.SEE_EVERY_WRITE))
        ):
            raise NotApplicable(f"it must {control}, and {self.subject.name} was not started by lastrites")

    def _join(self, plane: ControlPlane) -> Recorder:
        recorder = Recorder(plane, self.id, self.history, self.waiter, self.faults)
        # A dead control plane takes the rest with it, so it is asked first.
        self.waiter.health_checks[:0] = [plane.check]
        self.waiter.health_checks.append(recorder.check)
        self.lifetime.callback(self._sweep, recorder)
        plane.proxy.observer = recorder
        self.lifetime.callback(setattr, plane.proxy, "observer", None)
        return recorder

    def _sweep(self, recorder: Recorder) -> None:
        warnings = sweep(recorder, self.history)
        if self.remarks.sample():  # other scenarios end with finalizers on purpose
            self.remarks.warnings += warnings

    def _learn_secrets(self, entry: Entry) -> None:
        if isinstance(entry, Revision):
            self.redactor.learn(entry.object)

    def _learn_secrets_of(self, build: Build) -> None:
        for program in build.programs:
            self.redactor.learn_command([*program.command, *build.flags], {**os.environ, **program.env})
        for manifest in (*build.manifests, *build.samples):
            if manifest["kind"] != CRD.name:
                self.redactor.learn(manifest)


_running: list[ScenarioRun] = []


def running() -> ScenarioRun:
    """Only for `settle()` and the other functions that a scenario calls with no argument to name its run."""
    if not _running:
        raise LastritesError("no scenario is running: ask for the `cluster` fixture or a subject's")
    return _running[-1]
