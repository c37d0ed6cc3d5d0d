"""Starts the manager with its CRDs and webhooks. One manager serves scenario after scenario."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from fakes.providers import FAKE_CONFIG, FAKE_MACHINE, provider_crds
from lastrites import Controller, timeouts
from lastrites.backends.plane import OWNER_LABEL, Plane, stored_kind
from lastrites.errors import LastritesError
from lastrites.host.ports import on_free_port
from lastrites.kube.api import Refused
from lastrites.kube.kinds import CRD, Json, dig
from lastrites.scenario.stage import Stage
from lastrites.subject import Build, Footprint
from subjects.cluster_api.build import Manifests
from subjects.cluster_api.contract import Contract

NAME = "cluster-api"
_MACHINES = "machines.cluster.x-k8s.io"
_WATCHED_WHEN_READY = {"clusters", "machines", "machinesets", "machinedeployments"}


@dataclass(frozen=True)
class Manager:
    controller: Controller
    contract: Contract


def footprint(build: Build) -> Footprint:
    providers = provider_crds("v1beta2")  # their names are the same under either contract
    if not build.command:
        return Footprint(installs=providers, expects=[_MACHINES])
    return Footprint(installs=[*build.details.crds, *providers, *map(_renamed, build.details.webhooks)])


@contextmanager
def start_manager(stage: Stage) -> Iterator[Manager]:
    plane, manifests = stage.lab.plane(), stage.build.details
    if not stage.build.command:
        contract = _contract(plane.api.get(CRD, _MACHINES))
        plane.install_crds(provider_crds(contract.version))
        _await_collector(stage, plane, _provider_samples())
        yield Manager(Controller(NAME, (), stage.lab.tap, ready=lambda: True), contract)
        return

    if plane.webhook_failure:  # one long wait is enough
        raise plane.webhook_failure
    assert isinstance(manifests, Manifests)
    contract = _contract(next(crd for crd in manifests.crds if crd["metadata"]["name"] == _MACHINES))
    plane.install_crds([*manifests.crds, *provider_crds(contract.version)])
    # Before the manager starts, which would give the samples finalizers.
    _await_collector(stage, plane, [*_provider_samples(), *_core_samples(contract)])
    certificates = stage.lab.workspace.folder("webhook")
    plane.authority.issue(certificates, plane.webhook_host)

    with ExitStack() as stopping:

        def start(port: int) -> tuple[Controller, int]:
            command = [
                *stage.build.command,
                f"--kubeconfig={plane.proxy.kubeconfig(NAME)}",
                f"--webhook-port={port}",
                f"--webhook-cert-dir={certificates}",
                "--health-addr=0",
                "--diagnostics-address=0",
                "--kube-api-qps=1000",
                "--kube-api-burst=2000",
                *stage.build.flags,
            ]
            stage.controllers.clear()  # of any that lost its port
            controller = Controller(
                NAME,
                command,
                stage.lab.tap,
                ready=lambda: plane.proxy.watched_by(NAME) >= _WATCHED_WHEN_READY,
            )
            stopping.callback(controller.kill)
            controller.start()
            return controller, port

        controller, port = on_free_port(start)
        for configuration in manifests.webhooks:
            registered = _pointed_at(plane, port, configuration)
            plane.install(registered)
            stopping.callback(_uninstall, plane, registered)
        _await_webhooks(stage, plane, contract)
        yield Manager(controller, contract)


def _contract(machine_crd: Json | None) -> Contract:
    if machine_crd is None:
        raise LastritesError(f"Cluster API is not installed: the cluster has no CRD {_MACHINES}")
    return Contract(stored_kind(machine_crd).api_version.rpartition("/")[2])


def _provider_samples() -> list[Json]:
    return [kind.manifest("sample", spec={}) for kind in (FAKE_MACHINE, FAKE_CONFIG)]


def _core_samples(contract: Contract) -> list[Json]:
    groups = [
        contract.group_manifest(kind, "sample", "sample", 0) for kind in ("MachineSet", "MachineDeployment")
    ]
    return [contract.machine_manifest("sample", "sample"), *groups]


def _await_collector(stage: Stage, plane: Plane, samples: list[Json]) -> None:
    """A collector that knew these kinds in an earlier run watches each again only after a back-off."""
    plane.start_builtin_controllers()
    for each in samples:
        each["metadata"]["namespace"] = stage.clusters["cluster"].namespace
    plane.await_collected(samples)


def _renamed(configuration: Json) -> Json:
    return copy.deepcopy(configuration) | {"metadata": {"name": f"lastrites-{NAME}"}}


def _pointed_at(plane: Plane, port: int, configuration: Json) -> Json:
    """Upstream's configuration, with our address in place of its Service."""
    configuration = _renamed(configuration)
    host = f"[{plane.webhook_host}]" if ":" in plane.webhook_host else plane.webhook_host
    for webhook in configuration["webhooks"]:
        url = f"https://{host}:{port}{webhook['clientConfig']['service']['path']}"
        webhook["clientConfig"] = {"url": url, "caBundle": plane.authority.bundle}
        # What a killed run leaves must stand in nobody's way.
        webhook["namespaceSelector"] = {"matchExpressions": [{"key": OWNER_LABEL, "operator": "Exists"}]}
    return configuration


def _uninstall(plane: Plane, configuration: Json) -> None:
    try:
        plane.check()
    except LastritesError:
        return  # the configuration died with its control plane
    plane.uninstall(configuration)


def _await_webhooks(stage: Stage, plane: Plane, contract: Contract) -> None:
    """Prove that the API server reaches the webhook: only the webhook gives a Machine this label."""
    probe = contract.machine_manifest("probe", "probe")
    probe["metadata"]["namespace"] = stage.clusters["cluster"].namespace
    trouble = "it was not called"

    def defaulted() -> object:
        nonlocal trouble
        stage.check()
        try:
            return dig(
                plane.api.create(probe, dryRun="All"), "metadata", "labels", "cluster.x-k8s.io/cluster-name"
            )
        except Refused as refusal:
            trouble = refusal.message
            return False

    def complaint() -> str:
        text = f"the API server has not reached Cluster API's webhook at {plane.webhook_host}: {trouble}"
        if not plane.sees_every_writer:
            text += "\n--webhook-host sets the address at which the API server reaches this machine."
            plane.webhook_failure = LastritesError(text)
        return text

    timeouts.poll(defaulted, timeouts.ASSERTION, complaint)
