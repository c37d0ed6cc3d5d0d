"""One run of one scenario: its parts, and their lifetime."""

import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

from lastrites.environment.control_plane import Capability
from lastrites.environment.environment import Environment
from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError, NotApplicable
from lastrites.history.conditions import Fact
from lastrites.history.entries import Entry, Revision
from lastrites.history.history import History
from lastrites.history.redaction import Redactor
from lastrites.kube.kinds import CRD, EVENT, NAMESPACE, Json
from lastrites.names import MAIN_CLUSTER, OWNER_LABEL
from lastrites.proxy import current
from lastrites.proxy.faults import Fault, Faults
from lastrites.scenario.cleanup import sweep
from lastrites.scenario.liveness import Liveness, patience_with
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.recorder import Recorder
from lastrites.scenario.steps import Steps
from lastrites.scenario.vacuity import doubts
from lastrites.scenario.waiting import Waiter
from lastrites.subject import KUBERNETES, Build, Subject


@dataclass
class Remarks:
    """What stands beside the verdict."""

    sample: Json | None = None
    warnings: list[str] = field(default_factory=list)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


class ScenarioRun:
    def __init__(
        self,
        environment: Environment,
        subject: Subject,
        *,
        bug_was_seen_here: bool = False,
        setup: ClusterSetup | None = None,
    ) -> None:
        self.environment, self.subject, self.bug_was_seen_here = environment, subject, bug_was_seen_here
        self.setup = setup or ClusterSetup.of(subject)
        self.id = secrets.token_hex(4)
        self.history, self.redactor, self.remarks = History(), Redactor(), Remarks()
        self.steps, self.faults = Steps(self.history), Faults(self.history)
        self.waiter = Waiter(self.history, patience_with(subject))
        self.liveness = Liveness(subject, self.id, self.history, self.waiter, self.faults)
        self.lifetime = ExitStack()  # unwound when the scenario ends
        self.recorders: dict[str, Recorder] = {}  # by cluster
        self.explainers: list[Callable[[], list[Fact]]] = []  # each adds to a failure what may have caused it
        self.conclusions: list[Callable[[], None]] = []  # called when the scenario's body has ended well
        self.optional_faults: set[Fault] = set()  # those that a correct subject may never meet
        self.evidence_of_success = True
        for kind, fields in subject.secret_fields.items():
            self.redactor.hide_fields(kind, *fields)
        if build := environment.builds.get(subject):
            self._learn_secrets_of(build)
        self.lifetime.callback(self.history.logs.close)
        self.history.listeners.append(self._learn_secrets)

    @staticmethod
    def current() -> "ScenarioRun":
        if not isinstance(current.scenario, ScenarioRun):
            raise LastritesError("no scenario is running: ask for the `cluster` fixture or a subject's")
        return current.scenario

    def __enter__(self) -> "ScenarioRun":
        self.environment.receive(self.subject, self.setup)
        current.scenario = self
        return self

    def __exit__(self, *error: object) -> None:
        current.scenario = None
        self.faults.lift_all()
        self.lifetime.close()

    @cached_property
    def build(self) -> Build:
        return self.environment.builds[self.subject]

    def recorder(self, place: str = MAIN_CLUSTER) -> Recorder:
        """The first call gives the scenario its namespace in that cluster."""
        if place not in self.recorders:
            plane = self.environment.plane(place)
            recorder = self.recorders[place] = Recorder(
                plane, self.id, self.history, self.waiter, self.faults
            )
            # A dead control plane takes the rest with it, so it is asked first.
            self.waiter.health_checks[:0] = [plane.check]
            self.waiter.health_checks.append(recorder.check)
            self.lifetime.callback(sweep, recorder, self.history)
            plane.api.create(NAMESPACE.manifest(recorder.namespace, {"labels": {OWNER_LABEL: self.id}}))
            recorder.watch(EVENT)
        return self.recorders[place]

    def observer_of(self, proxy: object) -> Recorder | None:
        return next((each for each in list(self.recorders.values()) if each.plane.proxy is proxy), None)

    def needs_own_subject(self, control: str) -> None:
        """Skip the scenario unless the harness started the subject, and so has this control over it."""
        builtin = self.subject is KUBERNETES and self.environment.plane().can(Capability.SEE_EVERY_WRITE)
        if not (self.build.programs or builtin):
            raise NotApplicable(f"it must {control}, and {self.subject.name} was not started by lastrites")

    def settle(self, *, canary: bool = True) -> None:
        self.liveness.await_quiet(canary=canary)
        self.catch_up()
        self.waiter.check()

    def catch_up(self) -> None:
        """Return once the history has all that the API servers had when this was called."""
        for recorder in self.recorders.values():
            recorder.catch_up()

    def conclude(self) -> None:
        """The scenario's body has ended well. Raise if that still makes no pass."""
        self.waiter.check()
        for conclusion in self.conclusions:
            conclusion()
        for doubt in doubts(
            self.history, [it for it in self.faults.injected if it not in self.optional_faults]
        ):
            self.remarks.warn(doubt)

    def wrong_state(self, expected: str, found: list[Fact]) -> WrongState:
        causes = [fact for explain in self.explainers for fact in explain()]
        return WrongState(expected, list(dict.fromkeys([*found, *causes])))

    def _learn_secrets(self, entry: Entry) -> None:
        if isinstance(entry, Revision):
            self.redactor.learn(entry.object)

    def _learn_secrets_of(self, build: Build) -> None:
        for program in build.programs:
            self.redactor.learn_command([*program.command, *build.flags], {**os.environ, **program.env})
        for manifest in (*build.manifests, *build.samples):
            if manifest["kind"] != CRD.name:
                self.redactor.learn(manifest)
