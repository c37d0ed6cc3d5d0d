"""An object is its cluster, group, kind, namespace and name, and a subject's writes are seen everywhere."""

import pytest

from lastrites import Choice, Subject, eventually, never, settle, subject_fixture
from lastrites.deploy import registry
from lastrites.errors import BadInput
from lastrites.explore.state import present
from lastrites.history.entries import Write
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, CRD, SERVICE, Kind
from lastrites.kube.leases import LEASE
from lastrites.scenario.cluster import Cluster
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES

APPLY = {"Content-Type": "application/apply-patch+yaml"}


def crd(kind):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": kind.plural}}
    return CRD.manifest(f"{kind.plural}.{kind.group}", spec=spec | {"versions": [version]})


def as_subject(cluster):
    return Api(load_kubeconfig(cluster.plane.proxy.kubeconfig("subject")))


def test_kinds_of_one_name_in_two_groups_are_two_objects(sandbox):
    serving = Kind("serving.example/v1", "Service", "services")
    sandbox.plane.install_crds([crd(serving)])
    sandbox.create(SERVICE.manifest("web", spec={"ports": [{"port": 80}]}))
    sandbox.create(serving.manifest("web")).delete()
    eventually(sandbox.object(serving, "web").gone)
    never(sandbox.object(SERVICE, "web").gone)
    sandbox.refuse("patch", serving)
    as_subject(sandbox).patch(SERVICE, "web", {}, sandbox.namespace)


def test_plural_comes_from_discovery(sandbox):
    goose = Kind("farm.example/v1", "Goose", "geese")
    sandbox.plane.install_crds([crd(goose)])
    as_subject(sandbox).create(goose.manifest("one", {"namespace": sandbox.namespace}))
    guessed = sandbox.object(Kind(goose.api_version, "Goose", "gooses"), "one")
    eventually(guessed.exists)
    assert [each.key for each in sandbox.history.entries if isinstance(each, Write)] == [guessed.key]


def test_only_registered_canaries_are_spared(run, sandbox):
    subject, where = as_subject(sandbox), {"namespace": sandbox.namespace}
    canary = sandbox.create(CONFIG_MAP.manifest(run.liveness.canary_name()))
    sandbox.create(CONFIG_MAP.manifest("its-part", {"ownerReferences": [canary.owner_reference()]}))
    sandbox.create(CONFIG_MAP.manifest("canary-release"))
    sandbox.refuse(("create", "patch"), CONFIG_MAP)
    subject.patch(CONFIG_MAP, "its-part", {}, sandbox.namespace)
    with pytest.raises(Refused, match="injected"):
        subject.create(CONFIG_MAP.manifest("web-canary-2", where))
    assert [each.key.name for each in present(run)] == ["canary-release"]


def test_whatever_a_subject_creates_anywhere_is_recorded_and_removed(environment):
    api = environment.plane().api
    api.create(CONFIG_MAP.manifest("bystander", {"namespace": "default"}))
    with ScenarioRun(environment, KUBERNETES) as run:
        cluster = Cluster(run)
        subject = as_subject(cluster)
        cluster.create(CONFIG_MAP.manifest("twin"))
        subject.create(CONFIG_MAP.manifest("twin", {"namespace": "default"}))
        subject.create(LEASE.manifest("lock", {"namespace": "default"}))
        subject.update(CLUSTER_ROLE.manifest("by-put"))
        applied = CONFIG_MAP.manifest("by-apply")
        path = CONFIG_MAP.path("default", "by-apply")
        subject.send("PATCH", path, applied, query={"fieldManager": "test"}, headers=APPLY)
        subject.patch(CONFIG_MAP, "bystander", {"data": {"touched": "yes"}}, "default")
        settle()
        assert sorted(str(each.key) for each in run.history.latest()) == [
            "ClusterRole by-put",
            "ConfigMap default/by-apply",
            "ConfigMap default/twin",
            "ConfigMap twin",
            "Lease default/lock",
        ]
        subject.delete(CONFIG_MAP, "twin", "default")
        eventually(cluster.object(CONFIG_MAP, "twin", namespace="default").gone)
        with pytest.raises(WrongState):
            eventually(cluster.object(CONFIG_MAP, "twin").gone, seconds=0.1)
    assert [each["metadata"]["name"] for each in api.items(CONFIG_MAP, "default")] == ["bystander"]
    assert (api.get(CLUSTER_ROLE, "by-put"), api.get(LEASE, "lock", "default")) == (None, None)
    api.delete(CONFIG_MAP, "bystander", "default")


def test_refusing_creation_covers_apply_and_put_but_not_later_changes(sandbox):
    subject = as_subject(sandbox)
    sandbox.create(CONFIG_MAP.manifest("old"))
    sandbox.refuse("create", CONFIG_MAP, LEASE)

    def apply(name):
        path = CONFIG_MAP.path(sandbox.namespace, name)
        subject.send("PATCH", path, CONFIG_MAP.manifest(name), query={"fieldManager": "test"}, headers=APPLY)

    apply("old")
    with pytest.raises(Refused, match="injected"):
        apply("new")
    with pytest.raises(Refused, match="injected"):
        subject.update(LEASE.manifest("lock", {"namespace": "default"}))


def test_two_subjects_cannot_share_a_name(monkeypatch):
    monkeypatch.setattr(registry, "SUBJECTS", {})
    twin = Subject("twin", KUBERNETES.obtain, Choice("release"))
    subject_fixture(twin, "first")(lambda: None)
    with pytest.raises(BadInput, match="two subjects are named twin"):
        subject_fixture(twin, "second")(lambda: None)
