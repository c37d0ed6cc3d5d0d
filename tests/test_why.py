"""`lastrites why` against a real API server. No controller runs, so whatever is stuck stays as it is."""

import base64
import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from lastrites import timeouts
from lastrites.cli import main
from lastrites.environment.environment import Environment
from lastrites.history.entries import Write
from lastrites.host import conda
from lastrites.host.process import Process
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP, CRD, EVENT, NAMESPACE, POD, SECRET, SERVICE_ACCOUNT, Kind
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from lastrites.why.scenario import explain_scenario
from tests.command import LASTRITES, executable, execute, lastrites
from tests.stuck import HELD, crd

WIDGET = Kind("example.com/v1", "Widget", "widgets")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER_ROLE = Kind(RBAC, "ClusterRole", "clusterroles", namespaced=False)
API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", namespaced=False)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Not the shared one, in which another test may have started the garbage collector."""
    environment = Environment(Settings(results=tmp_path_factory.mktemp("results")))
    environment.prepare([KUBERNETES])
    environment.plane().install_crds([crd(WIDGET, "wg")])
    yield environment
    environment.close()


@pytest.fixture(scope="module")
def kubectl():
    """Fetched before `home` moves the cache."""
    return conda.install("kubernetes-client").program("kubectl")


@dataclass
class Said:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def causes(self):
        """The codes of the reasons, by the name of each root cause."""
        found = self.json
        causes = (found["objects"][uid] for uid in found["root_causes"])
        return {each["name"]: [reason["code"] for reason in each["reasons"]] for each in causes}

    def observations(self, found):
        return [each["code"] for each in self.json["objects"][found.uid]["observations"]]


@pytest.fixture
def config(sandbox):
    """A kubeconfig whose context has the sandbox's namespace."""
    config = json.loads(sandbox.plane.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = sandbox.namespace
    return config


@pytest.fixture
def home(tmp_path, monkeypatch, kubectl):
    """Nobody's real kubeconfig can be found."""
    monkeypatch.setenv("PATH", f"{kubectl.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    return tmp_path


@pytest.fixture
def ask(home, capsys):
    return lambda args: Said(main(["why", *shlex.split(args)]), *capsys.readouterr())


@pytest.fixture
def why(config, home, ask):
    def why(args):
        (home / "config").write_text(json.dumps(config))
        return ask(args)

    return why


def widget(sandbox, name, *owners, blocks=False, **metadata):
    references = [owner.owner_reference(blockOwnerDeletion=blocks) for owner in owners]
    return sandbox.create(WIDGET.manifest(name, {"ownerReferences": references, **metadata}))


def stuck(sandbox, name, *owners, **options):
    made = widget(sandbox, name, *owners, **HELD, **options)
    made.delete()
    return made


def warn(sandbox, about, message, kind="Warning"):
    involved = about.owner_reference() | {"namespace": sandbox.namespace}
    event = {"involvedObject": involved, "type": kind, "reason": "Trouble", "message": message, "count": 3}
    sandbox.create(EVENT.manifest(f"{about.name}.{kind.lower()}", **event))


def test_it_draws_the_tree_and_finds_the_blocking_dependent_and_who_set_its_finalizer(sandbox, why):
    top = widget(sandbox, "top")
    middle = widget(sandbox, "middle", top)
    leaf = widget(sandbox, "leaf", middle, blocks=True)
    stuck(sandbox, "bystander", middle)
    sandbox.api_for("backup-agent").patch(WIDGET, "leaf", {"metadata": HELD}, sandbox.namespace)
    middle.delete(propagation="Foreground")
    leaf.delete()
    warn(sandbox, leaf, "the bucket is locked")
    warn(sandbox, leaf, "all is well", kind="Normal")

    said = why("widget/middle")

    lines = [line.partition(" for ")[0] for line in said.out.splitlines()]
    assert lines[:13] == [
        f"Widget/middle in the namespace {sandbox.namespace} has been terminating",
        "",
        "Widget/top",
        "└─ Widget/middle  [terminating",
        "   │  held by the finalizer foregroundDeletion",
        "   ├─ Widget/leaf  [terminating",
        "   │     held by the finalizer example.com/keep (set by backup-agent)",
        "   │     warning Trouble (x3): the bucket is locked",
        "   └─ Widget/bystander  [terminating",
        "         held by the finalizer example.com/keep (set by scenario)",
        "",
        "Root cause: Widget/leaf",
        "  probably: it has the warning Trouble: the bucket is locked",
    ]
    assert "the finalizer example.com/keep (set by backup-agent) has not been removed" in said.out
    assert (said.code, said.out.count("blocks its owner")) == (0, 1)


def test_an_owner_that_is_gone_is_told_from_one_with_a_new_uid_and_one_that_is_cluster_wide(sandbox, why):
    gone, replaced = widget(sandbox, "gone"), widget(sandbox, "replaced")
    wide, wide_gone = (sandbox.create(CLUSTER_ROLE.manifest(sandbox.unique(name))) for name in "ab")
    child = widget(sandbox, "child", gone, replaced, wide, wide_gone, **HELD)
    for each in (gone, replaced, wide_gone):
        each.delete()
    widget(sandbox, "replaced")
    child.delete()

    said = why("wg child -o json")

    states = [owner["state"] for owner in said.json["objects"][child.uid]["owners"]]
    assert states == ["gone", "replaced", "present", "gone"]
    assert said.observations(child) == ["owner-gone", "owner-replaced", "owner-gone"]
    assert said.causes == {"child": ["controller-gone", "finalizer"]}

    warn(sandbox, child, 'cannot clean up: widgets "gone" not found')
    assert why("wg child -o json").causes == {"child": ["reported", "owner-gone", "finalizer"]}


def test_a_pause_on_the_object_or_far_above_it_counts_if_it_belongs_to_the_finalizer(sandbox, why):
    top = widget(sandbox, "top", annotations={"example.com/paused": ""})
    below = widget(sandbox, "below", widget(sandbox, "middle", top), **HELD)
    itself = widget(sandbox, "itself", **HELD)
    itself.patch({"status": {"conditions": [{"type": "Paused", "status": "True"}]}})
    lookalikes = {"example.com/paused": "false", "example.com/menopause": "x"}
    unpaused = widget(sandbox, "unpaused", annotations=lookalikes, **HELD)
    foreign = widget(sandbox, "foreign", annotations={"backups.example.org/paused": "true"}, **HELD)
    for each in (below, itself, unpaused, foreign):  # last, as a later write is a sign of a live controller
        each.delete()

    said = why("--older-than 0 -o json")

    assert said.causes == {
        "below": ["controller-gone", "owner-paused", "finalizer"],
        "itself": ["paused", "controller-gone", "finalizer"],
        "unpaused": ["controller-gone", "finalizer"],
        "foreign": ["controller-gone", "finalizer"],
    }
    assert said.observations(foreign) == ["paused"]
    assert "Widget/top, above it, is paused by the annotation example.com/paused" in why("wg/below").out


def test_objects_that_block_each_other_are_a_cycle(sandbox, why):
    one = widget(sandbox, "one")
    two = widget(sandbox, "two", one, blocks=True)
    one.patch({"metadata": {"ownerReferences": [two.owner_reference(blockOwnerDeletion=True)]}})
    for each in (one, two):
        each.delete(propagation="Foreground")

    assert "it waits for itself, by way of Widget/two: a cycle of 2 objects" in why("wg/one").out


def test_an_idle_garbage_collector_shows_in_what_it_has_not_done(sandbox, why):
    owner = widget(sandbox, "owner")
    widget(sandbox, "live", owner, blocks=True)
    owner.delete(propagation="Foreground")
    widget(sandbox, "childless").delete(propagation="Foreground")

    assert why("--older-than 0 -o json").causes == {"childless": ["collector"], "live": ["not-deleted"]}


def test_a_namespace_leads_to_its_content_and_a_claim_to_its_pod_and_the_pod_to_its_node(sandbox, why):
    sandbox.create(SERVICE_ACCOUNT.manifest("default"))
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = sandbox.create(CLAIM.manifest("data", spec=room))
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    spec = {"nodeName": "lost", "containers": [{"name": "db", "image": "db"}], "volumes": [volume]}
    pod = sandbox.create(POD.manifest("db", spec=spec))
    claim.delete()
    assert why("pvc/data -o json").causes == {"db": ["not-deleted"]}

    pod.delete()
    sandbox.own_namespace().delete()
    said = why(f"ns/{sandbox.namespace}")

    assert "Root cause: Pod/db\n  its Node lost no longer exists\n  the kubelet on the Node lost" in said.out
    assert said.out.count("Root cause") == 1
    assert "ServiceAccount/default" in said.out


def test_a_volume_leads_to_its_claim(sandbox, why):
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    sandbox.create(CLAIM.manifest("data", spec=room))
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    spec["claimRef"] = {"namespace": sandbox.namespace, "name": "data"}
    volumes = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
    volume = sandbox.create(volumes.manifest(sandbox.unique("disk"), spec=spec))
    volume.delete()

    assert why(f"pv/{volume.name} -o json").causes == {"data": ["not-deleted"]}


def test_a_namespace_is_held_by_its_own_finalizers_and_by_what_its_controller_reports(sandbox, why):
    api, namespace = sandbox.plane.api, sandbox.own_namespace()
    api.update(NAMESPACE.manifest(namespace.name, spec={"finalizers": ["example.com/keep"]}), "finalize")
    namespace.delete()
    failure = {"type": "NamespaceDeletionDiscoveryFailure", "status": "True", "message": "metrics is down"}
    namespace.patch({"status": {"conditions": [failure]}}, "status")

    said = why(f"ns {namespace.name}").out
    assert f"Namespace/{namespace.name}\n  the namespace controller reports: metrics is down" in said
    assert "  the finalizer example.com/keep has not been removed" in said


def test_a_crd_leads_to_its_objects(sandbox, why):
    gadget = Kind("example.com/v1", "Gadget", "gadgets")
    sandbox.plane.install_crds([crd(gadget)])
    api = sandbox.plane.api
    api.create(gadget.manifest("last", {"namespace": "default", **HELD}))
    api.delete(gadget, "last", "default")
    api.delete(CRD, "gadgets.example.com")
    try:
        assert why("crd/gadgets.example.com -o json").causes == {"last": ["controller-gone", "finalizer"]}
    finally:
        api.patch(gadget, "last", {"metadata": {"finalizers": None}}, "default")


def test_a_known_bug_is_named_only_when_every_sign_of_it_shows(sandbox, why):
    machine, cluster = (
        Kind("cluster.x-k8s.io/v1", name, f"{name.lower()}s") for name in ("Machine", "Cluster")
    )
    sandbox.plane.install_crds([crd(machine), crd(cluster)])
    sandbox.create(cluster.manifest("present"))
    for name, finalizer, cluster_name in [
        ("stray", "machine.cluster.x-k8s.io", "missing"),
        ("at-home", "machine.cluster.x-k8s.io", "present"),
        ("held-by-another", "example.com/keep", "missing"),
    ]:
        metadata = {"finalizers": [finalizer], "labels": {"cluster.x-k8s.io/cluster-name": cluster_name}}
        sandbox.create(machine.manifest(name, metadata)).delete()

    objects = why("--older-than 0 -o json").json["objects"].values()

    links = {each["name"]: [bug["url"].rpartition("/")[2] for bug in each["known_bugs"]] for each in objects}
    assert links == {"stray": ["13747"], "at-home": [], "held-by-another": []}


def test_the_list_has_only_what_is_old_enough_and_only_with_a_every_namespace(sandbox, why):
    stuck(sandbox, "fresh")
    widget(sandbox, "live")

    assert "1h or longer: 0 objects. 1 more for less" in why("--older-than 1h").out
    assert "Widget/fresh" not in why("--older-than 0 -n kube-system").out
    table = why("-A --older-than 0 -n kube-system").out
    assert [sandbox.namespace, "Widget/fresh"] in [line.split()[:2] for line in table.splitlines()]
    assert "Widget/live" not in table


def test_it_pages_and_its_requests_do_not_grow_with_each_object(sandbox, why, monkeypatch):
    api = sandbox.plane.api

    def add(number):
        api.create(WIDGET.manifest(f"w{number}", {"namespace": sandbox.namespace, **HELD}))
        api.delete(WIDGET, f"w{number}", sandbox.namespace)

    sandbox.watch(WIDGET)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(50)))
    monkeypatch.setattr("lastrites.kube.api._PAGE", 20)
    asked, send = [], Api.send

    def counting(self, method, path, *args, **options):
        asked.append((path, (options.get("headers") or {}).get("Accept", "")))
        return send(self, method, path, *args, **options)

    with monkeypatch.context() as patched:
        patched.setattr(Api, "send", counting)
        assert len(why("--older-than 0 -o json").json["targets"]) == 50
    only_metadata = ["PartialObjectMetadata" in accept for path, accept in asked if path.endswith("/widgets")]
    assert only_metadata == [True] * 3 + [False] * 3


def test_it_says_which_kinds_were_forbidden_and_does_not_call_a_hidden_owner_gone(sandbox, why, config):
    child = stuck(sandbox, "child", sandbox.create(SECRET.manifest("hidden")))
    sandbox.create(SERVICE_ACCOUNT.manifest("reader"))
    rule = {"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get", "list"]}
    sandbox.create(Kind(RBAC, "Role", "roles").manifest("reader", rules=[rule]))
    reader = {"kind": "ServiceAccount", "name": "reader"}
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [reader]}
    sandbox.create(Kind(RBAC, "RoleBinding", "rolebindings").manifest("reader", **binding))
    token = sandbox.api.request("POST", SERVICE_ACCOUNT.path(sandbox.namespace, "reader", "token"), {})
    config["users"][0]["user"]["token"] = token["status"]["token"]
    timeouts.poll(lambda: why("wg/child").code == 0, 20, lambda: "the Role has no effect")

    found = why("wg/child -o json").json

    assert found["objects"][child.uid]["owners"][0]["state"] == "unseen"
    assert {"what": "secrets", "why": "forbidden"} in found["unseen"]
    assert "Could not see these, so the answer may be incomplete:\n  forbidden: " in why("-A").out
    refused = why("secret/hidden")
    assert (refused.code, "forbidden" in refused.err) == (1, True)


def test_it_survives_a_broken_api_group_and_names_it(sandbox, why):
    api, nowhere = sandbox.plane.api, {"namespace": sandbox.namespace, "name": "no-such-service"}
    spec = {"group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    sandbox.create(API_SERVICE.manifest("v1.broken.example.com", spec=spec | {"service": nowhere}))

    def broken():
        try:
            return api.send("GET", "/apis/broken.example.com/v1") is None
        except Refused as refusal:
            return refusal.code == 503

    timeouts.poll(broken, 20, lambda: "the group is not registered")
    stuck(sandbox, "child")

    said = why("wg/child")

    assert "Root cause: Widget/child" in said.out
    assert "(503): the API group broken.example.com/v1" in said.out
    assert "did not answer: broken.example.com/v1" in why("things/x").err


def test_it_writes_nothing_and_prints_no_secret_and_no_control_character(sandbox, why, config, monkeypatch):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    secret = sandbox.create(
        SECRET.manifest("key", {**HELD, "annotations": applied}, stringData={"a": "hunter2"})
    )
    secret.delete()
    odd = stuck(sandbox, "odd", secret)
    odd.patch({"spec": {"password": "hunter2"}, "status": {"conditions": [7, {"type": None}]}})
    warn(sandbox, odd, "\x1b[2Jsent Bearer hunter2hunter2\nRoot cause: forged")
    config.update(json.loads(sandbox.plane.proxy.kubeconfig_text("why")))
    methods, send = set(), Api.send
    monkeypatch.setattr(
        Api,
        "send",
        lambda api, method, *args, **more: methods.add(method) or send(api, method, *args, **more),
    )

    text, document = (why(f"secret/key -n {sandbox.namespace} -o {form}").out for form in ("text", "json"))

    assert "\\x1b[2Jsent Bearer [redacted] Root cause: forged" in text
    assert not any(each in text + document for each in ("hunter2", "aHVudGVyMg", "\x1b"))
    assert methods == {"GET"}
    assert "hunter2" not in why(f"secret/key -n {sandbox.namespace} --probe").out
    assert methods == {"GET", "PATCH"}
    assert sandbox.api.get(SECRET, "key", sandbox.namespace)
    assert not [each for each in sandbox.history.entries if isinstance(each, Write) and each.actor == "why"]


def test_in_a_scenario_the_refusal_that_the_subject_met_is_the_cause(sandbox, run):
    def cause():
        lines = explain_scenario(run)
        return lines[lines.index("Root cause: Widget/child") + 1]

    child, proxy = stuck(sandbox, "child"), sandbox.plane.proxy
    powerless, powerful = (Api(load_kubeconfig(proxy.kubeconfig("operator", user))) for user in ("jo", ""))
    assert cause().endswith("The cause is unknown")

    with pytest.raises(Refused):
        powerless.patch(WIDGET, child.name, {"metadata": {"finalizers": None}}, sandbox.namespace)
    assert cause().startswith("  operator's patch of widgets/child was refused (403): widgets.example.com")
    with pytest.raises(Refused):
        powerful.patch(WIDGET, child.name, {"metadata": {"labels": {"not a key": ""}}}, sandbox.namespace)
    assert "was refused (422)" in cause()

    powerful.patch(WIDGET, child.name, {"metadata": {"labels": {"key": ""}}}, sandbox.namespace)
    assert "was refused (403)" in cause()
    powerful.patch(WIDGET, child.name, {"metadata": HELD}, sandbox.namespace)
    assert "refused" not in cause()


def test_it_knows_a_kind_by_all_of_kubectls_names(sandbox, why):
    widget(sandbox, "x")
    sandbox.create(CONFIG_MAP.manifest("x"))
    for name in ("Widget/x", "widgets x", "widget.example.com/x", "widgets.v1.example.com/x", "wg.example/x"):
        assert why(name).out.startswith(f"Widget/x in the namespace {sandbox.namespace} is not terminating")
    assert why("cm/x").out.startswith("ConfigMap/x")
    assert why(f"{NAMESPACE.plural}/default -n ignored").out.startswith("Namespace/default is not")

    missing, unknown = why("wg/y"), why("widgte/x")
    assert (missing.code, unknown.code) == (1, 4)
    assert f"there is no Widget 'y' in the namespace {sandbox.namespace}" in missing.err
    assert "Did you mean widget?" in unknown.err


def test_it_finds_the_kubeconfig_and_context_as_kubectl_does(sandbox, config, home, ask, monkeypatch):
    def context(name, namespace):
        return {
            "name": name,
            "context": {"cluster": "lastrites", "user": "lastrites", "namespace": namespace},
        }

    def namespace(args=""):
        return ask(args).out.split()[4]

    (home / "empty").write_text("")
    (home / "first").write_text(json.dumps({"current-context": "a", "contexts": [context("a", "one")]}))
    second = config | {"current-context": "b", "contexts": [context("a", "shadowed"), context("b", "two")]}
    (home / "second").write_text(json.dumps(second))
    files = [str(home / name) for name in ("missing", "empty", "first", "second")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([*files, ""]))
    assert namespace() == "one"
    assert namespace("--context b") == namespace(f"--kubeconfig {home}/second") == "two"
    assert namespace("-n three") == "three"

    (home / ".kube").mkdir()
    (home / ".kube" / "config").write_text(json.dumps(config))
    as_a_user = lastrites(home, "why", KUBECONFIG="", HOME=str(home))
    assert (as_a_user.code, as_a_user.output.split()[4]) == (0, sandbox.namespace)


def test_inside_a_pod_it_uses_the_service_account(sandbox, config, home, ask, monkeypatch):
    cluster = config["clusters"][0]["cluster"]
    (home / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    (home / "token").write_text(config["users"][0]["user"]["token"] + "\n")
    (home / "namespace").write_text(sandbox.namespace)
    monkeypatch.setattr("lastrites.kube.kubeconfig.SERVICE_ACCOUNT_FOLDER", home)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster["server"].rpartition(":")[2])
    stuck(sandbox, "child")

    assert f"kubectl patch widget.example.com/child -n {sandbox.namespace} " in ask("wg/child").out


def test_it_is_a_plugin_of_kubectl(kubectl, config, home):
    (home / "config").write_text(json.dumps(config))
    ran = execute(home, kubectl, "why", "ns/default", PATH=f"{Path(LASTRITES).parent}:{kubectl.parent}")
    assert ran.output.startswith("Namespace/default is not terminating")


def test_it_signs_in_with_an_exec_plugin(why, config, home):
    version, user = "client.authentication.k8s.io/v1", config["users"][0]
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": user["user"]}
    executable(home / "sign-in", f"echo {shlex.quote(json.dumps(credential))}")
    user["user"] = {"exec": {"apiVersion": version, "command": "./sign-in", "interactiveMode": "Never"}}
    assert why("ns/default").out.startswith("Namespace/default is not terminating")


def test_it_works_through_kubectl_proxy(kubectl, sandbox, why, config):
    said = []
    command = [kubectl, "proxy", "--port=0", f"--kubeconfig={sandbox.plane.kubeconfig}"]
    proxy = Process("kubectl proxy", command, on_line=said.append)
    try:
        proxy.wait_until(lambda: said, 60, "listen")
        config["clusters"][0]["cluster"] = {"server": f"http://{said[0].split()[-1]}"}
        config["users"] = []
        assert why("ns/default").out.startswith("Namespace/default is not terminating")
    finally:
        proxy.kill()


def test_a_server_that_refuses_the_credentials_is_an_error(why, config):
    config["users"][0]["user"]["token"] = "expired-token"
    said = why("-A")
    assert (said.code, "Unauthorized" in said.err, "expired-token" in said.err) == (1, True, False)


@pytest.mark.parametrize(
    ("args", "kubeconfig", "complaint"),
    [
        ("pods", None, "name one object as KIND/NAME, not 'pods'"),
        ("pod/a pod/b", None, "name one object"),
        ("pod/a -A", None, "cannot go with an object's name"),
        ("-A --older-than 5", None, "'5' is not an age"),
        ("-A -o yaml", None, "invalid choice: 'yaml'"),
        ("-A", None, "found no kubeconfig at"),
        ("-A --kubeconfig /no/such/file", None, "cannot read /no/such/file"),
        ("-A", "token: 'hunter2", "found unexpected end of stream"),
        ("-A", "just words", "cannot use the kubeconfig"),
        ("-A", "contexts: [{name: a, context: {}}]", "sets no current context. Give one with --context: a"),
        ("-A --context b", "contexts: [{name: a, context: {}}]", "there is no context 'b'"),
        ("-A --context a", "contexts: [{name: a, context: {}}]", "cannot use the kubeconfig"),
    ],
)
def test_bad_input_is_refused_before_any_request(home, ask, args, kubeconfig, complaint):
    if kubeconfig:
        (home / "config").write_text(kubeconfig)
    said = ask(args)
    assert (said.code, said.out) == (4, "")
    assert complaint in said.err
    assert "hunter2" not in said.err
