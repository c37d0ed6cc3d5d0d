"""In someone's cluster a subject changes only what the run made, by whichever route it asks."""

import json

import pytest
import yaml

from lastrites import Kind
from lastrites.errors import LastritesError
from lastrites.history.entries import Write
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import (
    API_SERVICE,
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    POD,
    SERVICE_ACCOUNT,
    WEBHOOK_CONFIGURATIONS,
)
from lastrites.kube.leases import LEASE
from lastrites.proxy.fence import FENCED, UNROUTED
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES
from tests.theirs import ROLE, THEIRS, crd_of, environment_in, volume, wait
from tests.wire import APPLY, JSON_PATCH, MERGE, PROTOBUF, Client, protobuf

GADGET = Kind("fence.example/v1", "Gadget", "gadgets", namespaced=False)
VOLUME, THEIR_POD = PERSISTENT_VOLUME.path(name="data"), POD.path("default", "shop")
OWNER = {"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "1"}
MARKED = {"labels": {"marked": "yes"}}
HOOKS = WEBHOOK_CONFIGURATIONS[1]


@pytest.fixture(scope="module")
def scene(cluster_of_theirs):
    theirs = cluster_of_theirs
    pod = {"serviceAccountName": "reader", "containers": [{"name": "it", "image": "never.invalid/it"}]}
    with theirs.having(
        volume("data"),
        POD.manifest("shop", THEIRS, spec=pod | {"schedulerName": "none"}),
        LEASE.manifest("their-leader", THEIRS),
        crd_of(GADGET),
    ) as objects:
        wait(lambda: theirs.current(objects[0])["status"]["phase"] == "Available")
        before = theirs.state()
        with environment_in(theirs) as environment, ScenarioRun(environment, KUBERNETES) as run:
            run.clusters.recorder()
            yield theirs, run, environment.plane(), objects[:3]
        assert theirs.state() == before


@pytest.fixture
def owner(scene):
    theirs, _, _, objects = scene
    before = theirs.state()[1], list(map(theirs.current, objects))
    yield theirs.api
    assert (theirs.state()[1], list(map(theirs.current, objects))) == before


@pytest.fixture
def client(scene):
    return Client(scene[2].proxy)


@pytest.fixture
def subject(scene):
    return Api(load_kubeconfig(scene[2].proxy.kubeconfig("subject")), "subject")


@pytest.mark.parametrize(
    ("method", "url", "body", "content_type", "named"),
    [
        ("DELETE", NAMESPACE.path(name="lastrites-notes"), None, None, "Namespace lastrites-notes"),
        ("PUT", NAMESPACE.path("", "lastrites-notes", "finalize"), {}, None, "Namespace lastrites-notes"),
        ("PUT", VOLUME, volume("data"), None, "PersistentVolume data"),
        ("PATCH", VOLUME, {"metadata": {"ownerReferences": [OWNER]}}, MERGE, "PersistentVolume data"),
        (
            "PATCH",
            VOLUME,
            [{"op": "add", "path": "/metadata/labels", "value": {}}],
            JSON_PATCH,
            "Volume data",
        ),
        ("PATCH", f"{VOLUME}?fieldManager=it&force=true", volume("data"), APPLY, "PersistentVolume data"),
        ("PATCH", f"{VOLUME}/status", {"status": {"phase": "Failed"}}, MERGE, "PersistentVolume data"),
        ("DELETE", f"{VOLUME}?dryRun=All", {}, None, "PersistentVolume data"),  # with a body, no dry run
        ("DELETE", VOLUME, protobuf("DeleteOptions", b""), PROTOBUF, "PersistentVolume data"),
        ("DELETE", PERSISTENT_VOLUME.path(), None, None, "PersistentVolume data"),
        ("DELETE", POD.path("default"), None, None, "Pod default/shop"),
        ("POST", f"{THEIR_POD}/eviction", {"metadata": {"name": "shop"}}, None, "Pod default/shop"),
        ("POST", f"{THEIR_POD}/binding", {"target": {"name": "node"}}, None, "Pod default/shop"),
        ("POST", f"{THEIR_POD}/exec?dryRun=All", None, None, "Pod default/shop"),
        ("POST", SERVICE_ACCOUNT.path("default", "reader", "token"), {}, None, "Account default/reader"),
        ("PATCH", LEASE.path("default", "their-leader"), {"spec": {}}, MERGE, "Lease default/their-leader"),
        ("DELETE", CONFIG_MAP.path("default", "lastrites-ledger"), None, None, "default/lastrites-ledger"),
        ("POST", CONFIG_MAP.path("default"), CONFIG_MAP.manifest("new"), None, "Namespace default"),
    ],
)
def test_every_route_to_their_objects_is_refused(owner, client, method, url, body, content_type, named):
    code, said = client.ask(method, url, body, content_type)
    assert code == 403
    assert said["message"].startswith(FENCED)
    assert named in said["message"]
    assert "--disposable" in said["message"]


def test_refusal_is_in_the_history_and_the_harness_is_held_to_the_same(scene, owner, client):
    _, run, plane, _ = scene
    client.ask("DELETE", VOLUME)
    last = [each for each in run.history.entries if isinstance(each, Write)][-1]
    assert (last.fault, last.code, "PersistentVolume data" in last.message) == ("fence", 403, True)
    with pytest.raises(Refused, match="PersistentVolume data is someone else's"):
        plane.api.delete(PERSISTENT_VOLUME, "data")


def test_reads_and_dry_runs_pass(owner, client):
    assert client.ask("GET", VOLUME)[0] == 200
    assert client.ask("DELETE", VOLUME, {"dryRun": ["All"]})[0] == 200
    assert client.ask("DELETE", VOLUME, protobuf("DeleteOptions", b"\x2a\x03All"), PROTOBUF)[0] == 200
    assert client.ask("POST", PERSISTENT_VOLUME.path(), volume("data"))[0] == 409


def writes_to(kind, name):
    path, whole = kind.path(name=name), kind.manifest(name, MARKED)
    as_yaml = yaml.safe_dump(whole)
    labels = b"\x5a\x0d\x0a\x06marked\x12\x03yes"
    metadata = bytes([0x0A, len(name)]) + name.encode() + labels
    encoded = protobuf(kind.name, bytes([0x0A, len(metadata)]) + metadata, kind.api_version)
    return {
        "put": ("PUT", path, whole, None),
        "put-protobuf": ("PUT", path, encoded, PROTOBUF),
        "merge": ("PATCH", path, {"metadata": MARKED}, MERGE),
        "json-patch": (
            "PATCH",
            path,
            [{"op": "add", "path": "/metadata/labels", "value": {"marked": "yes"}}],
            JSON_PATCH,
        ),
        "apply": ("PATCH", f"{path}?fieldManager=it", whole, APPLY),
        "apply-yaml": ("PATCH", f"{path}?fieldManager=it", as_yaml.encode(), APPLY),
        "delete": ("DELETE", path, None, None),
        "delete-protobuf": ("DELETE", path, protobuf("DeleteOptions", b""), PROTOBUF),
        "collection": ("DELETE", f"{kind.path()}?labelSelector=chosen%3D{name}", None, None),
    }


ROUTES = list(writes_to(ROLE, ""))


@pytest.mark.parametrize("route", ROUTES)
def test_its_own_objects_can_be_changed_by_every_route(owner, client, subject, route):
    name = f"own-{route}"
    subject.create(ROLE.manifest(name, {"labels": {"chosen": name}}))
    method, *rest = writes_to(ROLE, name)[route]
    assert client.ask(method, *rest)[0] == 200
    if method != "DELETE":
        assert owner.get(ROLE, name)["metadata"]["labels"]["marked"] == "yes"
        subject.delete(ROLE, name)  # so it is still known as its own
    assert not owner.get(ROLE, name)


@pytest.mark.parametrize("route", ["put", "put-protobuf", "apply", "apply-yaml"])
def test_what_a_put_or_an_apply_creates_is_its_own(owner, client, subject, route):
    method, url, body, content_type = writes_to(ROLE, f"new-{route}")[route]
    assert client.ask(method, url, body, content_type, Accept=PROTOBUF)[0] == 201
    subject.delete(ROLE, f"new-{route}")


@pytest.fixture
def meanwhile(scene, monkeypatch):
    """Arranges for something to happen after the fence has looked, and before the write is sent."""
    fence = scene[2].proxy.fence
    carry, pending = fence.carry, []

    def delayed(attempt, send, **options):
        def late(changed):
            while pending:
                pending.pop()()
            return send(changed)

        return carry(attempt, late, **options)

    monkeypatch.setattr(fence, "carry", delayed)
    return pending.append


@pytest.mark.parametrize("was_ours", [True, False])
@pytest.mark.parametrize("route", [*ROUTES, "status"])
def test_name_that_someone_takes_after_the_check_is_safe(owner, client, subject, meanwhile, route, was_ours):
    kind, name, made = GADGET if route == "status" else ROLE, f"raced-{route}-{was_ours}".lower(), []
    manifest = kind.manifest(name, {"labels": {"chosen": name}})
    status = ("PATCH", kind.path("", name, "status"), {"status": {"taken": True}}, MERGE)

    def take():
        if was_ours:
            owner.delete(kind, name)
        made.append(owner.create(manifest))

    if was_ours:
        subject.create(manifest)
    meanwhile(take)
    code, _ = client.ask(*writes_to(kind, name).get(route, status))
    assert [owner.get(kind, name)] == made
    assert route == "collection" or code == 403
    owner.delete(kind, name)


def test_its_patch_survives_a_change_by_kubernetes_after_the_check(owner, subject, meanwhile):
    subject.create(GADGET.manifest("busy", spec={"size": 1}))
    meanwhile(lambda: owner.patch(GADGET, "busy", {"status": {"seen": True}}, subresource="status"))
    assert subject.patch(GADGET, "busy", {"spec": {"size": 2}})["status"] == {"seen": True}


@pytest.mark.parametrize(("labels", "who"), [({"made": "here"}, "owner"), (None, "someone")])
def test_its_object_is_no_longer_its_own_once_someone_has_changed_it(owner, subject, labels, who):
    subject.create(ROLE.manifest("taken-over", {"labels": labels}))
    owner.patch(ROLE, "taken-over", {"metadata": MARKED})
    with pytest.raises(Refused, match=f"ClusterRole taken-over has since been changed by {who}"):
        subject.delete(ROLE, "taken-over")
    owner.delete(ROLE, "taken-over")


def test_its_namespace_cannot_be_deleted_from_under_someone(owner, subject):
    subject.create(NAMESPACE.manifest("tenant"))
    subject.create(CONFIG_MAP.manifest("own", {"namespace": "tenant"}))
    owner.create(CONFIG_MAP.manifest("moved-in", {"namespace": "tenant"}))
    with pytest.raises(Refused, match="Namespace tenant holds ConfigMap tenant/moved-in"):
        subject.delete(NAMESPACE, "tenant")
    owner.delete(CONFIG_MAP, "moved-in", "tenant")
    subject.delete(NAMESPACE, "tenant")


def test_no_claim_is_made_that_could_take_their_volume(scene, owner, subject):
    def claim(name, **spec):
        room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        metadata = {"namespace": scene[1].clusters.recorder().namespace}
        return PERSISTENT_VOLUME_CLAIM.manifest(name, metadata, spec=room | spec)

    for each in (claim("any"), claim("named", volumeName="data", storageClassName="fast")):
        with pytest.raises(Refused, match="could take PersistentVolume data"):
            subject.create(each)
    subject.create(claim("other", storageClassName="fast"))


def webhooks(name, **more):
    hook = {
        "name": "hook.fence.example",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return HOOKS.manifest(name, webhooks=[hook | more])


def test_server_that_is_registered_at_run_time_is_refused_and_is_an_error(scene, owner, client, subject):
    _, run, plane, _ = scene
    plane.install(webhooks("shipped", matchConditions=[{"name": "lastrites-only", "expression": "false"}]))
    path = HOOKS.path(name="shipped")
    bundle = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "AAAA"}]
    assert client.ask("PATCH", path, bundle, JSON_PATCH)[0] == 200
    run.waiter.check()

    service = {"service": {"name": "api", **THEIRS}}
    spec = {"group": "api.fence.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    converted = crd_of(Kind("fence.example/v1", "Old", "olds"))
    conversion = {"clientConfig": service, "conversionReviewVersions": ["v1"]}
    converted["spec"]["conversion"] = {"strategy": "Webhook", "webhook": conversion}
    for manifest in (
        webhooks("own"),
        API_SERVICE.manifest("v1.api.fence.example", spec=spec | service),
        converted,
    ):
        with pytest.raises(Refused, match=UNROUTED):
            subject.create(manifest)
    _, said = client.ask("PATCH", path, [{"op": "remove", "path": "/webhooks/0/matchConditions"}], JSON_PATCH)
    assert "would be sent other people's objects" in said["message"]
    assert "lastrites-only" in json.dumps(owner.get(HOOKS, "shipped"))
    assert not owner.get(CRD, "olds.fence.example")
    with pytest.raises(LastritesError, match="Put it into the manifests"):
        run.waiter.check()
