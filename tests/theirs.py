"""A cluster that belongs to someone else, as its owner sees it."""

import json
from contextlib import ExitStack, closing, contextmanager

import yaml

from lastrites import Kind, timeouts
from lastrites.environment.control_plane import stored_kind
from lastrites.environment.environment import Environment
from lastrites.environment.existing.backend import remove_leftovers
from lastrites.environment.existing.ownership import named
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import (
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    NODE,
    PERSISTENT_VOLUME,
    SERVICE,
    SERVICE_ACCOUNT,
    WEBHOOK_CONFIGURATIONS,
)
from lastrites.kube.leases import LEASE
from lastrites.kube.removal import items_if_served, remove_by_force
from lastrites.names import OWNER_LABEL
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES

RBAC = "rbac.authorization.k8s.io"
ROLE = Kind(f"{RBAC}/v1", "ClusterRole", "clusterroles", namespaced=False)
BINDING = Kind(f"{RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", namespaced=False)
THEIRS = {"namespace": "default"}


class Theirs:
    def __init__(self, stand_in):
        self.stand_in = stand_in
        self.folder, self.kubeconfig = stand_in.folder, stand_in.create("theirs")
        self.api = Api(load_kubeconfig(self.kubeconfig, scratch=self.folder), "owner")
        self.bystanders = [
            self.api.create(each)
            for each in (
                NAMESPACE.manifest("lastrites-notes"),  # ours by its name, but not by its label
                CONFIG_MAP.manifest(
                    "notes", {"namespace": "lastrites-notes", "finalizers": ["example.com/keep"]}
                ),
                SERVICE.manifest("database", THEIRS, spec={"ports": [{"port": 5432}]}),
                ROLE.manifest(
                    "reader", rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
                ),
                SERVICE_ACCOUNT.manifest("reader", THEIRS),
                BINDING.manifest(
                    "reader",
                    roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"},
                    subjects=[{"kind": "ServiceAccount", "name": "reader", **THEIRS}],
                ),
            )
        ]

    def state(self):
        kinds = (NAMESPACE, CRD, NODE, ROLE, BINDING, SERVICE, API_SERVICE, *WEBHOOK_CONFIGURATIONS)
        everything = [
            *(each for kind in kinds for each in self.api.items(kind)),
            *self.api.items(LEASE, "default"),
            *(
                each
                for each in self.api.items(CONFIG_MAP, "default")
                if "lastrites" in each["metadata"]["name"]
            ),
        ]
        names = {(each["kind"], each["metadata"]["name"], each["metadata"]["uid"]) for each in everything}
        return names, [self.current(each) for each in self.bystanders]

    def current(self, found):
        metadata = found["metadata"]
        return self.api.get(self.api.kind_of(found), metadata["name"], metadata.get("namespace", ""))

    def signing_in_with(self, name, user):
        content = yaml.safe_load(self.kubeconfig.read_text())
        content["users"][0]["user"] = user
        (self.folder / name).write_text(json.dumps(content))
        return self.folder / name

    def read_only_kubeconfig(self):
        issued = self.api.request("POST", SERVICE_ACCOUNT.path("default", "reader", "token"), {"spec": {}})
        return self.signing_in_with("reader", {"token": issued["status"]["token"]})

    @contextmanager
    def having(self, *manifests):
        with ExitStack() as removing:
            made = []
            for manifest in manifests:
                made.append(self.api.create(manifest))
                removing.callback(self._remove, made[-1])
                if manifest["kind"] == CRD.name:
                    self._await_served(stored_kind(manifest))
            yield made

    def _await_served(self, kind):
        def served():
            try:
                return self.api.items(self.api.find_kind(kind.api_version, kind.name)) is not None
            except Refused:
                return False

        wait(served)

    def _remove(self, found):
        if found["kind"] == CRD.name:
            self.api.delete(CRD, found["metadata"]["name"])
        else:
            remove_by_force(self.api, self.api.kind_of(found), found)
        wait(lambda: not self.current(found))


def wait(done):
    timeouts.poll(done, 180, lambda: "it has not happened")


@contextmanager
def environment_in(theirs, subject=KUBERNETES, **settings):
    with closing(
        Environment(Settings(backend="existing", kubeconfigs={"cluster": theirs.kubeconfig}, **settings))
    ) as environment:
        environment.prepare([subject])
        yield environment


def labelled(api, kind):
    return items_if_served(api, kind, labelSelector=OWNER_LABEL)


def cleaned(theirs):
    return [named([each]) for each in remove_leftovers(theirs.kubeconfig).removed]


def volume(name):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    return PERSISTENT_VOLUME.manifest(name, spec=spec)


def crd_of(kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": schema,
    }
    spec = {
        "group": kind.group,
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [version],
    }
    return CRD.manifest(f"{kind.plural}.{kind.group}", spec=spec)
