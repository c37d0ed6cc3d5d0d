"""What a scenario about a user's own controller works with."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile

from lastrites.history.entries import Log, Note
from lastrites.kube.api import tolerating
from lastrites.kube.discovery import FAILURES, Discovery, stream
from lastrites.kube.kinds import NAMESPACE, Json, dig
from lastrites.kube.manifests import Manifest, blaming
from lastrites.own.declaration import Declaration, Files
from lastrites.own.lineage import Lineage
from lastrites.own.sample import Sample
from lastrites.scenario.assertions import eventually, settle
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.conditions import Condition, Fact
from lastrites.scenario.controller import Controller
from lastrites.scenario.stage import Stage

_REHEARSAL = {"dryRun": "All", "fieldValidation": "Strict"}  # as kubectl does, refuse a misspelt field


class Operator:
    """The running controller, its cluster, and the means to give it samples."""

    def __init__(self, declaration: Declaration, stage: Stage, cluster: Cluster) -> None:
        self.name, self.cluster = declaration.name, cluster
        self.timeout_seconds = declaration.timeout_seconds
        self._declaration, self._stage = declaration, stage
        self._files: Files = stage.build.details
        self._lineage = Lineage(cluster, self.name)
        if stage.build.command:
            stage.lab.resident(self._crds_installed)
        with blaming(self._files.sample):
            self.kind = cluster.api.kind_of(self._files.sample)
        self.controller = self._controller()

    def create(self, name: str = "sample", **fields: Json) -> Sample:
        """A sample, once the controller has taken it up and settled. `spec=` replaces the file's spec."""
        sample = self.submit(name, **fields)
        eventually(self.reconciled(sample), seconds=self.timeout_seconds)
        settle(canary=False)
        return sample

    def submit(self, name: str = "sample", **fields: Json) -> Sample:
        """The same, without waiting."""
        return self._submit(self.cluster.unique(name), fields)

    def reconciled(self, sample: Sample) -> Condition:
        """The controller has acted on the sample, and the declaration's own `reconciled` holds."""
        taken_up = sample._written_by(self.name) if self._stage.build.command else sample._changed(self.name)
        declared = self._declaration.reconciled
        return taken_up & declared(sample) if declared else taken_up

    def _start(self) -> None:
        stage = self._stage
        self.cluster.plane.start_builtin_controllers()
        for companion in self._files.companions:
            self._rehearse(companion, _fresh(companion))
            self.cluster.create(_fresh(companion))
        self._rehearse(self._files.sample, _fresh(self._files.sample, self.cluster.unique("sample")))
        stage.closing.callback(self.controller.kill)
        self.controller.start()
        # What the controller makes once, for all samples, it makes for this canary: that is no leak.
        stage.canaries.append(self._canary)
        settle()
        if not stage.build.command:
            self._watch_what_it_has_made()

    @contextmanager
    def _crds_installed(self) -> Iterator[None]:
        for crd in self._files.crds:
            with blaming(crd), tolerating(409):
                self.cluster.plane.api.create(_fresh(crd), **_REHEARSAL)
        self.cluster.plane.install_crds([_fresh(crd) for crd in self._files.crds])
        yield

    def _rehearse(self, written: Manifest, manifest: Json) -> None:
        api = self.cluster.plane.api
        self.cluster.redactor.learn(manifest)
        with blaming(written):
            api.create(self.cluster.claimed(api.kind_of(manifest), manifest), **_REHEARSAL)

    def _controller(self) -> Controller:
        build, kubeconfig = self._stage.build, str(self.cluster.plane.proxy.kubeconfig(self.name))

        def filled(text: str) -> str:
            return text.replace("{kubeconfig}", kubeconfig).replace("{namespace}", self.cluster.namespace)

        # Clients unpack the kubeconfig's certificate into TMPDIR, and a killed one never removes it.
        env = {
            "TMPDIR": str(self._stage.lab.workspace.path),
            "PYTHONUNBUFFERED": "1",
            **self._declaration.env,
        }
        return Controller(
            self.name,
            [filled(each) for each in (*build.command, *build.flags)] if build.command else (),
            self._stage.lab.tap,
            ready=self._ready,
            env={name: filled(value) for name, value in env.items()} | {"KUBECONFIG": kubeconfig},
            cwd=self._files.folder,
        )

    def _ready(self) -> object:
        ready = self._declaration.ready
        if ready is None:
            return self.kind.plural in self.cluster.plane.proxy.watched_by(self.name)
        if not isinstance(ready, str):
            return ready()
        started = f"started {self.name}"
        since_start = takewhile(
            lambda each: not (isinstance(each, Note) and each.text == started),
            reversed(self.cluster.history.entries),
        )
        return any(
            isinstance(each, Log) and each.actor == self.name and ready in each.text for each in since_start
        )

    def _submit(self, name: str, fields: Json) -> Sample:
        self._lineage.expect(self.cluster.recorder.key(self.kind, name))
        since = self.cluster.history.now
        made = self.cluster.create(_fresh(self._files.sample, name) | fields)
        return Sample(made, since, self._lineage, self._declaration.keeps)

    def _canary(self, name: str) -> Condition:
        namespace = self.cluster.plane.api.get(NAMESPACE, self.cluster.namespace)
        if not self.kind.namespaced or dig(namespace, "status", "phase") == "Active":
            return self._send_canary(name)
        # Nothing can be made in a namespace that is being deleted, so a weaker sign of life must do.
        return Condition(
            f"{self.name} is still ready",
            lambda moment: not self._stage.build.command or bool(self._ready()),
            lambda moment: [Fact(f"{self.name} is no longer ready")],
        )

    def _send_canary(self, name: str) -> Condition:
        """With quiet before and after, so that what is made for it is not taken for a sample's."""
        stage = self._stage
        self._await_quiet()
        done = self.reconciled(self._submit(name, {}))
        if not stage.build.command and not stage.wait(
            lambda: done.holds(stage.history.now), stage.retry_seconds
        ):
            self._watch_what_it_has_made()
        eventually(done)
        stage.act(Note(f"{self.name} has answered a canary"))
        return done

    def _await_quiet(self) -> None:
        """A controller that is retrying is never quiet, so wait for one retry interval at most."""
        stage = self._stage
        stage.wait(
            lambda: stage.history.quiet_seconds >= stage.quiet_seconds,
            stage.quiet_seconds + stage.retry_seconds,
        )

    def _watch_what_it_has_made(self) -> None:
        """An installed controller does not write through the proxy, so its kinds must be searched for."""
        api, recorder = self.cluster.plane.api, self.cluster.recorder
        for kind in Discovery(api).stored_kinds:
            with suppress(*FAILURES):
                if any(recorder.owns(kind, each) for each in stream(api, kind, self.cluster.namespace)):
                    self.cluster.watch(kind)


def _fresh(manifest: Json, name: str | None = None) -> Json:
    """Without what the server adds, so that the output of `kubectl get -o yaml` can be used."""
    kept = ("name", "generateName", "labels", "annotations", "finalizers")
    metadata = {key: value for key, value in manifest["metadata"].items() if key in kept and value}
    content = {key: value for key, value in manifest.items() if key != "status"}
    return content | {"metadata": metadata | ({"name": name} if name else {})}
