"""An operator's whole Pod from its image, its hooks, its webhooks, and its installation's life."""

import copy
import itertools
import os
import shutil
import socket
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from lastrites import Build, Choice, Cluster, Installation, Kind, Program, Subject, eventually, timeouts
from lastrites.deploy import routes
from lastrites.deploy.controller import Controller
from lastrites.deploy.pod import arguments, probe
from lastrites.deploy.pod.spec import DEFAULT_CONTAINER, Pod
from lastrites.environment.setup import ClusterSetup
from lastrites.errors import LastritesError
from lastrites.host.sandbox import bubblewrap
from lastrites.kube.api import Refused
from lastrites.kube.kinds import (
    CLUSTER_ROLE,
    CONFIG_MAP,
    CRD,
    POD,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    WEBHOOK_CONFIGURATIONS,
)
from lastrites.kube.manifests import load_manifests
from lastrites.proxy import egress
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import KUBERNETES, Sandbox
from tests.command import lastrites
from tests.pods import images

BELL = Kind("pods.example/v1", "Bell", "bells")
INSTALL = images.PROGRAM.with_name("install.yaml")
RBAC = "rbac.authorization.k8s.io"
SMALL_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return images.bell_image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def build(image, tmp_path):
    def build(*command, change=lambda pod: None, env=None, **more):
        manifests = copy.deepcopy(load_manifests(INSTALL))
        change(manifests[-1]["spec"]["template"]["spec"])
        swapped = Sandbox(images={"127.0.0.1:1/bell": str(image)})
        program = Program("bell", command, env or {}, tmp_path, deployment=manifests[-1], sandbox=swapped)
        return Build([program], manifests, samples=[BELL.manifest("sample")], **more)

    return build


@pytest.fixture
def scenarios(environment):
    def scenarios(build, setup=None):
        subject = Subject(
            f"bell-{next(_numbers)}", lambda choice: build, Choice("release"), builtin_controllers="none"
        )
        environment.fetch([subject])

        @contextmanager
        def scenario():
            with ScenarioRun(environment, subject, setup) as run:
                cluster, installation = Cluster(run), Installation.of(run)
                installation.start()
                yield cluster, installation

        return scenario

    environment.receive(KUBERNETES)  # the usual control plane, whichever the last test had
    yield scenarios
    environment.evict()


def facts(cluster, name="one"):
    eventually((bell := cluster.create(BELL.manifest(name))).has("status", "phase", value="Ready"))
    return bell.latest["status"]


def hooks(event, policy, *args):
    """A Job, with the permission to make a Secret."""
    metadata = {
        "namespace": "belfry",
        "annotations": {"helm.sh/hook": event, "helm.sh/hook-delete-policy": policy},
    }
    pod = {"restartPolicy": "Never", "serviceAccountName": event}
    pod["containers"] = [{"name": "it", "image": "127.0.0.1:1/bell:v1", "args": list(args)}]
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]}]
    bound = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": event}}
    bound["subjects"] = [{"kind": "ServiceAccount", "name": event, "namespace": "belfry"}]
    return [
        Kind("batch/v1", "Job", "jobs").manifest(event, metadata, spec={"template": {"spec": pod}}),
        SERVICE_ACCOUNT.manifest(event, metadata),
        Kind(f"{RBAC}/v1", "Role", "roles").manifest(event, metadata, rules=rules),
        Kind(f"{RBAC}/v1", "RoleBinding", "rolebindings").manifest(event, metadata, **bound),
    ]


def test_plain_program_gets_only_the_variables_that_are_let_in(scenarios, tmp_path, monkeypatch):
    for name in ("LET_IN", "CLOUD_TOKEN", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.setenv(name, "made-up")
    command, passed = (
        ["/bin/sh", "-c", "env > seen; echo done; exec sleep 600"],
        ["LET_IN", "KUBERNETES_SERVICE_HOST"],
    )
    program = Program(
        "plain", command, {"OWN": "1"}, tmp_path, ready="done", sandbox=Sandbox(variables=passed)
    )
    with scenarios(Build([program]))():
        seen = dict(each.split("=", 1) for each in (tmp_path / "seen").read_text().splitlines())
    assert ([name for name in seen if seen[name] == "made-up"], seen["OWN"]) == (["LET_IN"], "1")
    assert seen["HOME"] != os.environ["HOME"]


@pytest.mark.sandboxed
@pytest.mark.parametrize("root", ["overlay", pytest.param("copy", marks=pytest.mark.long)])
def test_pod_runs_from_its_image_with_its_init_container_and_sidecar(build, scenarios, monkeypatch, root):
    if root == "copy":
        monkeypatch.setattr(bubblewrap, "has_overlays", lambda: False)
    with scenarios(build())() as (cluster, _):
        assert facts(cluster) == {
            **{"user": "1234:99", "folder": "/srv/bell", "words": ["ring"], "phase": "Ready"},
            **{"HOME": "/srv/ringer", "PITCH": "high", "METAL": "bronze", "KUBECONFIG": ""},
            **{"tune": "from the image", "rope": "hung", "sidecar": "hung"},
        }


@pytest.mark.sandboxed
@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet", "StatefulSet"])
def test_any_workload_runs_with_a_native_sidecar_and_can_look_its_pod_up(build, scenarios, kind):
    def change(pod):
        pod["initContainers"].append(pod["containers"].pop(0) | {"restartPolicy": "Always"})
        own = {"PITCH": "metadata.name", "METAL": "metadata.uid"}
        pod["containers"][0]["env"] = [
            {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in own.items()
        ]
        pod["containers"][0]["volumeMounts"] += [{"name": "claimed", "mountPath": "/data"}] * bool(claims)

    claims = [{"metadata": {"name": "claimed"}, "spec": SMALL_CLAIM}] * (kind == "StatefulSet")
    declared = build(change=change)
    declared.manifests[-1]["kind"] = kind
    declared.manifests[-1]["spec"] |= {"volumeClaimTemplates": claims} if claims else {}
    with scenarios(declared)() as (cluster, _):
        found = facts(cluster)
        own = cluster.plane.api.get(POD, found["PITCH"], "belfry")
        api, lineage = cluster.plane.api, [own]
        while owners := lineage[-1]["metadata"].get("ownerReferences"):
            lineage.append(api.get(api.kind_of(owners[0]), owners[0]["name"], "belfry"))
            assert lineage[-1]["metadata"]["uid"] == owners[0]["uid"]
    assert [each["kind"] for each in lineage[1:]] == ["ReplicaSet"] * (kind == "Deployment") + [kind]
    assert (found["sidecar"], found["METAL"]) == ("hung", own["metadata"]["uid"])


@pytest.mark.sandboxed
def test_command_replaces_the_controller_and_sees_its_flags_and_its_images_files(build, scenarios, tmp_path):
    def with_flags(pod):
        pod["containers"][1] |= {"command": ["/bell", "ring", "-v=2"], "args": ["--pitch=$(PITCH)"]}

    declared = build(
        sys.executable, str(images.PROGRAM), change=with_flags, env={"KUBECONFIG": "{kubeconfig}"}
    )
    with scenarios(declared)() as (cluster, _):
        found = facts(cluster)
    assert (found["words"], found["folder"]) == (["ring", "-v=2", "--pitch=high"], str(tmp_path))
    assert (found["tune"], found["sidecar"], found["METAL"]) == ("from the image", "hung", "")
    assert found["KUBECONFIG"].endswith(".kubeconfig")


@pytest.mark.sandboxed
@pytest.mark.parametrize("injected", ["", "by cert-manager"])
def test_webhook_that_is_registered_at_run_time_is_called_and_then_withdrawn(build, scenarios, injected):
    with scenarios(build(env={"WEBHOOK": "bell", "INJECTED": injected}))() as (cluster, _):
        cracked = BELL.manifest("cracked", {"namespace": cluster.namespace}, spec={"cracked": True})
        with pytest.raises(Refused, match="it is cracked"):
            timeouts.poll(lambda: not cluster.plane.api.create(cracked, dryRun="All"), 20, lambda: "bypassed")
    assert not any(cluster.plane.api.get(kind, "tap") for kind in WEBHOOK_CONFIGURATIONS)


@pytest.mark.sandboxed
def test_webhook_that_leads_to_no_pod_of_ours_is_an_error_and_not_a_pass(build, scenarios):
    with scenarios(build(env={"WEBHOOK": "other"}))() as (cluster, _):
        sample = BELL.manifest("sample", {"namespace": cluster.namespace})

        def never():
            cluster.plane.api.create(sample, dryRun="All")
            cluster.run.waiter.check()

        with pytest.raises(LastritesError, match="tap makes the API server call the Service belfry/other"):
            timeouts.poll(never, 20, lambda: "unnoticed")


@pytest.mark.sandboxed
def test_service_may_select_a_label_that_the_pod_was_given_later(build, scenarios):
    with scenarios(build(env={"WEBHOOK": "bell"}))() as (cluster, _):
        api, leader = cluster.plane.api, {"role": "leader"}
        api.patch(POD, "bell-0", {"metadata": {"labels": leader}}, "belfry")
        api.patch(SERVICE, "bell", {"spec": {"selector": leader}}, "belfry")
        cracked = BELL.manifest("cracked", {"namespace": cluster.namespace}, spec={"cracked": True})
        with pytest.raises(Refused, match="it is cracked"):
            timeouts.poll(lambda: not api.create(cracked, dryRun="All"), 20, lambda: "bypassed")


@pytest.mark.sandboxed
def test_pod_that_never_becomes_ready_is_told_what_it_lacks(build, scenarios, monkeypatch):
    closed = {"tcpSocket": {"port": 9}}
    scenario = scenarios(build(change=lambda pod: pod["containers"][1].update(readinessProbe=closed)))
    await_ready = Controller.await_ready

    def impatiently(controller):
        monkeypatch.setattr(timeouts, "CONTROLLER_START", 0.1)
        await_ready(controller)

    monkeypatch.setattr(Controller, "await_ready", impatiently)
    with pytest.raises(LastritesError, match="the readiness probe of its container ringer fails"), scenario():
        pass


@pytest.mark.sandboxed
def test_failed_init_container_is_named_and_is_not_tried_again(build, scenarios):
    scenario = scenarios(build(change=lambda pod: pod["initContainers"][0].update(args=["fly"])))
    errors = []
    for _ in range(2):
        with pytest.raises(LastritesError) as raised, scenario():
            pass
        errors.append(raised.value)
    assert str(errors[0]).startswith("the init container hang of the StatefulSet bell failed (exit code 1)")
    assert ("cannot fly" in str(errors[0]), errors[1]) == (True, errors[0])


@pytest.mark.sandboxed
def test_sidecar_that_exits_is_named(build, scenarios):
    scenario = scenarios(build(change=lambda pod: pod["containers"][0].update(args=["fly"])))
    with (
        pytest.raises(LastritesError, match=r"container metrics-proxy .* crashed"),
        scenario() as (cluster, _),
    ):
        facts(cluster)


@pytest.mark.sandboxed
def test_hooks_run_at_their_time_and_go_as_their_policy_says(build, scenarios, environment):
    every = hooks("pre-install", "hook-succeeded", "secret", "key") + hooks(
        "post-install", "", "secret", "after"
    )
    scenario, api = (
        scenarios(build(hooks=every + hooks("pre-delete", "", "secret", "last"))),
        environment.plane().api,
    )

    def present(kind, *names):
        return [each for each in names if api.get(kind, each, "belfry")]

    with scenario():
        assert present(SERVICE_ACCOUNT, "pre-install", "post-install", "pre-delete") == ["post-install"]
    with scenario() as (cluster, installation):
        assert (facts(cluster)["key"], present(SECRET, "after", "last")) == ("cut", ["after"])
        installation.uninstall(crds=False)
        assert present(SECRET, "last") == ["last"]
    api.delete(SECRET, "key", "belfry")


@pytest.mark.sandboxed
def test_failed_hook_is_named_with_its_log(build, scenarios):
    scenario = scenarios(build(hooks=hooks("pre-install", "", "fly")))
    with (
        pytest.raises(LastritesError, match=r"(?s)pre-install hook, the Job pre-install.*cannot fly"),
        scenario(),
    ):
        pass


@pytest.mark.sandboxed
@pytest.mark.long
def test_uninstall_install_and_upgrade(build, scenarios, environment):
    api, old = environment.plane().api, build(env={"METAL": "tin"})
    old = replace(old, manifests=[*old.manifests, CONFIG_MAP.manifest("old", {"namespace": "belfry"})])
    scenario = scenarios(build())
    with scenario() as (cluster, installation):
        installation.install(old)
        assert (facts(cluster)["METAL"], bool(api.get(CONFIG_MAP, "old", "belfry"))) == ("tin", True)
        installation.upgrade()
        assert (facts(cluster, "two")["METAL"], api.get(CONFIG_MAP, "old", "belfry")) == ("bronze", None)

        installation.uninstall(crds=False)
        assert (api.get(CLUSTER_ROLE, "bell"), installation.controllers["bell"].running) == (None, False)
        (one := cluster.object(BELL, "one")).delete()
        eventually(one.terminating)
        installation.install()
        eventually(one.gone)

        installation.uninstall(crds=True)
        assert "deletionTimestamp" in api.get(CRD, "bells.pods.example")["metadata"]
    with scenario() as (cluster, _):
        assert facts(cluster)["METAL"] == "bronze"


@pytest.mark.sandboxed
@pytest.mark.long
@pytest.mark.parametrize("host", ["", "192.0.2.200", "127.0.0.1"], ids=["ours", "another's", "loopback"])
def test_webhook_with_aggregator_routing(build, scenarios, environment, monkeypatch, host):
    """Ours stands in for another's API server, with an address for this machine that is never dialled."""
    rule = {"apiGroups": [BELL.group], "apiVersions": ["*"], "resources": ["bells"], "operations": ["CREATE"]}
    webhook = {
        "name": "tap.pods.example",
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    webhook["clientConfig"] = {"service": {"name": "bell", "namespace": "belfry"}}
    injected = {"annotations": {"cert-manager.io/inject-ca-from": "belfry/serving"}}
    (validating,) = (each for each in WEBHOOK_CONFIGURATIONS if each.name.startswith("Validating"))
    declared = build(env={"WEBHOOK": "bell"})
    declared.manifests.append(validating.manifest("tap", injected, webhooks=[webhook]))
    setup = ClusterSetup(api_server=("--enable-aggregator-routing",))
    environment.receive(KUBERNETES, setup)
    if host:
        monkeypatch.setattr(routes, "EmbeddedControlPlane", type(None))
        monkeypatch.setattr(environment.plane(), "webhook_host", host)
        monkeypatch.setattr(
            environment.plane().egress, "route", lambda _, port: egress.to_loopback("127.0.0.1", port)
        )
    said = "aggregator routing on.*--webhook-host" if host == "127.0.0.1" else "it is cracked"
    with pytest.raises(LastritesError, match=said), scenarios(declared, setup)() as (cluster, _):
        cluster.create(BELL.manifest("cracked", spec={"cracked": True}))


@pytest.mark.sandboxed
@pytest.mark.long
def test_check_pulls_the_image_and_judges_it(image, tmp_path):
    (tmp_path / "sample.yaml").write_text("{apiVersion: pods.example/v1, kind: Bell, metadata: {name: one}}")
    shutil.copy(INSTALL, tmp_path)
    with images.registry() as registry:
        swap = f"127.0.0.1:1/bell:v1={images.push(image, f'{registry}/bell:v2')}"
        options = ("--manifests", "install.yaml", "--sample", "sample.yaml", "--image", swap)
        ran = lastrites(tmp_path, "check", *options, "-k", "deleted_cleanly or controller_is_down")
    assert (ran.code, set(ran.verdicts.values())) == (0, {"pass"})


@pytest.mark.parametrize(
    ("own", "container", "kept", "dropped"),
    [
        ("bin/op", "/manager -v=2 --leader-elect", "-v=2 --leader-elect", ""),
        ("bin/op", "/op serve --port 1", "serve --port 1", ""),
        ("bin/op serve", "/op serve --port 1", "--port 1", ""),
        ("kopf run op.py", "kopf run /src/op.py --all-namespaces", "--all-namespaces", ""),
        ("python op.py", "python -u -m op --debug", "--debug", ""),
        ("python", "python op.py --debug", "op.py --debug", ""),
        ("java -jar op.jar", "java -Xmx1g -jar /op.jar --debug", "--debug", "-Xmx1g"),
        ("bin/op", "/sbin/tini -g -- /op --debug", "--debug", ""),
        ("bin/op", "sh|-c|exec /op --name 'a'", "--name a", ""),
        ("bin/op", "sh|-c|./prepare && /op", "", "./prepare && /op"),
    ],
)
def test_what_follows_the_users_command(own, container, kept, dropped):
    found = arguments.after(own.split(), container.split("|" if "|" in container else None), [])
    assert (" ".join(found.kept), " ".join(found.dropped)) == (kept, dropped)


@pytest.mark.parametrize(
    ("names", "chosen", "expected"),
    [
        ("kube-rbac-proxy manager", "", "manager"),
        ("kube-rbac-proxy server", "", "server"),
        ("helper proxy-controller", "", "proxy-controller"),
        ("helper lamp", "", "lamp"),
        ("one two", "", "one"),
        ("manager two", "two", "two"),
    ],
)
def test_which_container_is_the_controllers(names, chosen, expected):
    metadata = {"name": "lamp-system", "annotations": {DEFAULT_CONTAINER: chosen}}
    pod = Pod(
        {"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": it} for it in names.split()]}}
    )
    assert pod.container["name"] == expected


def test_metrics_are_found_on_a_port_with_no_name(tmp_path):
    (tmp_path / "metrics").write_text("workqueue_depth 1")
    ports = [{"name": "health", "containerPort": 8081}, {"containerPort": 8383}]
    template = {"spec": {"containers": [{"name": "a", "ports": ports}]}}
    pod, asked = Pod({"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": template}}), set()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()

        def connect(port):
            asked.add(port)
            if port != 8383:
                raise ConnectionRefusedError
            return socket.create_connection(server.server_address)

        assert probe.Scraper(pod, [], "").read(connect) == "workqueue_depth 1"
    assert asked == {8080, 8383}
