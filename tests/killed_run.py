"""A run that makes one of everything in the cluster of the kubeconfig, and is killed in mid-write."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lastrites import Kind
from lastrites.environment.environment import Environment
from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import API_SERVICE, CONFIG_MAP, NAMESPACE, SERVICE, WEBHOOK_CONFIGURATIONS
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.theirs import ROLE, crd_of

HOME, AGGREGATED = "killed-system", "v1.aggregated.killed.example"
WIDGET = Kind("killed.example/v1", "Widget", "widgets")
PRIORITY = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)


def main(kubeconfig):
    environment = Environment(
        Settings(backend="existing", kubeconfigs={"cluster": kubeconfig}, disposable=True)
    )
    environment.prepare([KUBERNETES])
    plane, dead = environment.plane(), {"url": "https://127.0.0.1:1/"}
    crd = crd_of(WIDGET)
    conversion = {"clientConfig": dead, "conversionReviewVersions": ["v1"]}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": conversion}
    hook = {"name": "a.killed.example", "clientConfig": dead, "sideEffects": "None"}
    api = {
        "group": "aggregated.killed.example",
        "version": "v1",
        "service": {"name": "no", "namespace": HOME},
    }
    for each in (
        crd,
        NAMESPACE.manifest(HOME),
        SERVICE.manifest(
            "alias", {"namespace": HOME}, spec={"type": "ExternalName", "externalName": "localhost"}
        ),
        API_SERVICE.manifest(AGGREGATED, spec=api | {"groupPriorityMinimum": 1, "versionPriority": 1}),
        WEBHOOK_CONFIGURATIONS[1].manifest("killed", webhooks=[hook | {"admissionReviewVersions": ["v1"]}]),
        ROLE.manifest("applied-over", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
        *map(ROLE.manifest, ("replaced", "re-created", "owner")),
    ):
        plane.install(each)
    subject = Api(load_kubeconfig(plane.proxy.kubeconfig("subject")), "subject")
    subject.create(PRIORITY.manifest("urgent", value=5))
    subject.create(CONFIG_MAP.manifest("held", {"namespace": HOME, "finalizers": ["killed.example/hold"]}))

    carry = plane.proxy.fence.carry

    def fatal(attempt, send):
        return carry(attempt, lambda each: (send(each), both_sent.wait()))

    plane.proxy.fence.carry = fatal
    both_sent = threading.Barrier(2, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with ThreadPoolExecutor() as pool:
        for name in ("unanswered", "unanswered-and-changed"):
            pool.submit(subject.create, ROLE.manifest(name, {"labels": {"made": "here"}}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
