"""The proxy: how it reads requests, what it records, and each fault that it can inject."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites import eventually, settle
from lastrites.history.entries import Write
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP, SECRET, Kind
from lastrites.kube.watch import Watch
from lastrites.proxy.bodies import Summary, patched_fields, summarize
from lastrites.proxy.requests import parse

PROTOBUF = {"Accept": "application/vnd.kubernetes.protobuf"}
SUBJECT = SimpleNamespace(name="subject")

words = st.from_regex(r"[a-z][a-z0-9]{0,8}", fullmatch=True).filter(
    lambda word: word not in ("watch", "namespaces")
)
names = st.text(st.characters(exclude_categories=["Cs"]), min_size=1)
json_values = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["metadata", "name", "path", "x"]), inner)
    ),
    max_leaves=8,
)


@given(
    st.sampled_from(["v1", "apps/v1", "cluster.x-k8s.io/v1beta2"]),
    words.filter(lambda word: word not in ("status", "finalize")),
    st.just("") | words,
    names,
    st.sampled_from(["", "status", "scale"]),
    st.sampled_from([("PUT", "update"), ("PATCH", "patch"), ("DELETE", "delete"), ("GET", "get")]),
    st.sampled_from(["", "?fieldManager=x", "?dryRun=All"]),
)
def test_parsing_undoes_the_making_of_a_path(api_version, plural, namespace, name, subresource, verb, query):
    request = parse(verb[0], Kind(api_version, "X", plural).path(namespace, name, subresource) + query)
    assert (request.api_version, request.resource, request.namespace) == (api_version, plural, namespace)
    assert (request.name, request.subresource, request.verb) == (name, subresource, verb[1])
    assert request.is_write == (verb[0] != "GET" and "dryRun" not in query)


@pytest.mark.parametrize(
    ("method", "url", "expected"),
    [
        ("PUT", "/api/v1/namespaces/x/finalize", ("update", "namespaces", "", "x", "finalize")),
        ("DELETE", "/api/v1/namespaces/x", ("delete", "namespaces", "", "x", "")),
        ("DELETE", "/api/v1/namespaces/x/pods", ("deletecollection", "pods", "x", "", "")),
        ("POST", "/api/v1/namespaces/x/pods/p/eviction", ("create", "pods", "x", "p", "eviction")),
        ("GET", "/api/v1/nodes?watch=true", ("watch", "nodes", "", "", "")),
        ("GET", "/api/v1/nodes?watch=false", ("list", "nodes", "", "", "")),
        ("GET", "/api/v1/watch/namespaces/x/pods", ("watch", "pods", "x", "", "")),
        ("GET", "/apis/apps/v1", None),
        ("GET", "/version", None),
    ],
)
def test_irregular_paths(method, url, expected):
    found = parse(method, url)
    assert (
        found and (found.verb, found.resource, found.namespace, found.name, found.subresource)
    ) == expected


@given(st.text(), st.binary() | json_values.map(lambda value: json.dumps(value).encode()))
def test_nothing_that_a_subject_sends_breaks_the_reading(url, body):
    request = parse("PATCH", f"/api/v1/{url}")
    assert request is None or request.as_write("cluster", "x", body).verb == "patch"
    for each in (body, b"k8s\x00" + body):
        assert all(isinstance(field, str) for field in vars(summarize(each)).values())


def test_patch_is_described_by_its_fields_and_never_its_values():
    merge = {"metadata": {"finalizers": [], "resourceVersion": "5"}, "data": {"password": "x"}}
    assert patched_fields(json.dumps(merge).encode()) == "data metadata.finalizers"
    assert patched_fields(b'[{"op": "remove", "path": "/metadata/finalizers/0"}]') == "metadata.finalizers"
    assert patched_fields(b"kind: ConfigMap") == patched_fields(b'{"kind": "ConfigMap"}') == "apply"
    assert summarize(b"not JSON") == Summary()


@pytest.fixture
def subject(sandbox):
    return Api(load_kubeconfig(sandbox.plane.proxy.kubeconfig("subject")))


def create(subject, sandbox, name, **options):
    return subject.send("POST", CONFIG_MAP.path(sandbox.namespace), CONFIG_MAP.manifest(name), **options)


def writes(sandbox):
    return [each for each in sandbox.history.entries if isinstance(each, Write) and each.actor == "subject"]


def creates(target):
    return target.verb == "create"


def test_a_command_in_a_pod_is_refused_with_the_reason(sandbox, subject):
    with pytest.raises(Refused, match="lastrites carries no exec"):
        subject.send(
            "POST", f"/api/v1/namespaces/{sandbox.namespace}/pods/a/exec", headers={"Upgrade": "SPDY/3.1"}
        )


def test_writes_and_refusals_are_recorded_from_protobuf_too(sandbox, subject):
    assert create(subject, sandbox, "one", headers=PROTOBUF).data.startswith(b"k8s\x00")
    with pytest.raises(Refused):
        create(subject, sandbox, "one", headers=PROTOBUF)
    made, refused = writes(sandbox)
    one = sandbox.object(CONFIG_MAP, "one")
    eventually(one.write_refused("already exists") & one.exists)
    assert (made.verb, made.name, made.code) == ("create", "one", 201)
    assert made.resource_version == one.latest["metadata"]["resourceVersion"]
    assert (refused.code, refused.message) == (409, 'configmaps "one" already exists')


def test_kind_that_only_the_subject_writes_is_recorded_from_its_first_revision(sandbox, subject):
    subject.create(SECRET.manifest("brief", {"namespace": sandbox.namespace}))
    subject.delete(SECRET, "brief", sandbox.namespace)
    eventually(sandbox.object(SECRET, "brief").gone)


@pytest.mark.parametrize(("action", "applied"), [("fail", False), ("lose-reply", True), ("crash", True)])
def test_fault_strikes_the_nth_write_once(run, sandbox, subject, action, applied):
    crashed = []
    run.faults.inject("test", action, creates, nth=2, crash=crashed.append)
    create(subject, sandbox, "first")
    create(subject, sandbox, run.liveness.canary_name())
    with pytest.raises(Refused, match="injected"):
        create(subject, sandbox, "canary-by-name-only")
    create(subject, sandbox, "third")
    assert (subject.get(CONFIG_MAP, "canary-by-name-only", sandbox.namespace) is not None) == applied
    assert [each.fault for each in writes(sandbox)] == ["", "", action, ""]
    assert crashed == (["subject"] if action == "crash" else [])


@pytest.mark.parametrize("ending", ["release", "fail"])
@pytest.mark.parametrize("hold", ["hold_request", "hold_reply"])
def test_held_write_is_answered_only_when_the_hold_ends(sandbox, subject, hold, ending):
    held = getattr(sandbox, hold)("create", CONFIG_MAP, "slow", by=SUBJECT)
    create(subject, sandbox, "another")
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(create, subject, sandbox, "slow")
        eventually(held.fired)
        settle()
        assert not sent.done()
        assert bool(subject.get(CONFIG_MAP, "slow", sandbox.namespace)) == (hold == "hold_reply")
        getattr(held, ending)()
        assert isinstance(sent.exception(), Refused) == (ending == "fail")
    is_stored = hold == "hold_reply" or ending == "release"
    assert bool(subject.get(CONFIG_MAP, "slow", sandbox.namespace)) == is_stored


def test_hold_on_kubernetes_spares_other_actors_and_takes_only_verbs_that_write(sandbox, subject):
    held = sandbox.hold_request("create", CONFIG_MAP)
    assert create(subject, sandbox, "free").status == 201
    assert not held.caught
    with pytest.raises(ValueError, match="get is not a verb that writes"):
        sandbox.hold_request("get", CONFIG_MAP)


def test_only_a_watch_that_is_being_held_can_expire(sandbox, subject):
    with pytest.raises(ValueError, match="no watch is being held"):
        sandbox.expire_watch(sandbox.hold_watch(CONFIG_MAP, by=SUBJECT))


@pytest.mark.parametrize("ending", ["release", "fail"])
def test_held_watch_leaves_the_subject_behind_and_loses_nothing(sandbox, subject, ending):
    seen, done = [], threading.Event()

    def notice(change, found):
        seen.append(found["metadata"]["name"])
        if len(seen) == 2:
            done.set()

    fault = sandbox.hold_watch(CONFIG_MAP, by=SUBJECT)
    watch = Watch(subject, CONFIG_MAP, notice, sandbox.namespace)
    sandbox.create_all([CONFIG_MAP.manifest("a"), CONFIG_MAP.manifest("b")])
    eventually(fault.fired)
    settle()
    assert seen == []
    getattr(fault, ending)()
    assert done.wait(20)
    assert seen == ["a", "b"]
    watch.close()


def test_watch_that_names_no_resource_version_delivers_what_exists(sandbox, subject):
    sandbox.create(CONFIG_MAP.manifest("there"))
    sandbox.create(SECRET.manifest("newer"))  # so that the cache of ConfigMaps is behind etcd
    watch = subject.send("GET", CONFIG_MAP.path(sandbox.namespace), query={"watch": "true"}, stream=True)
    event = json.loads(next(watch.stream()).splitlines()[0])
    watch.close()
    assert (event["type"], event["object"]["metadata"].get("name")) == ("ADDED", "there")
