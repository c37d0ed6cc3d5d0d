"""Stuck deletions from public reports, among Kubernetes' own controllers. The advised cure must free each.

Where a state needs an operator, a kubelet or a CSI driver, the test makes its few writes.
"""

import base64
import json
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from lastrites.environment.environment import Environment
from lastrites.host.server import Server
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import CONFIG_MAP, CRD, NODE, POD, SERVICE, Kind, dig
from lastrites.kube.leases import LEASE, micro_time
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.stuck import (
    HELD,
    NUMBERS,
    User,
    cluster_scoped,
    controller_manager,
    crd,
    deployment,
    owned_by,
    wait,
    warn,
)

WIDGET, RULED, TWO_FACED = (
    Kind("example.com/v1", name, f"{name.lower()}s") for name in ("Widget", "Rule", "Face")
)
ADMISSION, RBAC = "admissionregistration.k8s.io/v1", "rbac.authorization.k8s.io/v1"
MUTATING, VALIDATING = (
    cluster_scoped(ADMISSION, f"{each}WebhookConfiguration") for each in ("Mutating", "Validating")
)
POLICY = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
BINDING = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicyBinding")
CLUSTER_ROLE, ROLE_BINDING = cluster_scoped(RBAC, "ClusterRole"), cluster_scoped(RBAC, "ClusterRoleBinding")
API_SERVICE = cluster_scoped("apiregistration.k8s.io/v1", "APIService")
VOLUME = cluster_scoped("v1", "PersistentVolume")
ATTACHMENT = cluster_scoped("storage.k8s.io/v1", "VolumeAttachment")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
JOB = Kind("batch/v1", "Job", "jobs")
CONTAINERS = {"containers": [{"name": "main", "image": "main"}]}
ROOM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
RELEASED = {"metadata": {"finalizers": None}}
LONG_AGO = "2020-01-01T00:00:00Z"
NOWHERE = {"service": {"namespace": "ops", "name": "hooks"}}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with closing(Environment(Settings(results=tmp_path_factory.mktemp("results")))) as environment:
        environment.prepare([KUBERNETES])
        plane = environment.plane()
        plane.install_crds([crd(WIDGET), crd(RULED), crd(TWO_FACED)])
        with controller_manager(
            plane.kubeconfig, "garbagecollector,namespace,job,pvc-protection,pv-protection"
        ):
            yield plane


@pytest.fixture
def user(plane, tmp_path):
    user = User(plane, f"stuck-{next(NUMBERS)}", tmp_path)
    yield user
    user.tidy()


def stuck(user, name="w", metadata=HELD, by="kubectl-create", **fields):
    return user.delete(user.create(WIDGET.manifest(name, metadata, **fields), by))


def webhook(user, name, kind, operation="UPDATE", **more):
    rule = {"apiGroups": [kind.group], "apiVersions": ["v1"], "resources": [kind.plural]}
    return {
        "name": f"{name}.example.com",
        "clientConfig": NOWHERE,
        "rules": [rule | {"operations": [operation]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": user.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    } | more


# Refused writes


@contextmanager
def mutating(user, plane, kind, path, value):
    """A live webhook that adds this to every update."""

    async def mutate(request):
        patch = base64.b64encode(json.dumps([{"op": "add", "path": path, "value": value}]).encode()).decode()
        review = await request.json()
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        return web.json_response(review | {"response": response | {"patch": patch}})

    with closing(Server("the webhook", mutate, plane.authority.server_context())) as server:
        client = {"url": server.url, "caBundle": plane.authority.bundle}
        user.create(
            MUTATING.manifest("injector", webhooks=[webhook(user, "inject", kind, clientConfig=client)])
        )
        yield


def test_a_mutating_webhook_puts_the_finalizer_back(user, plane):
    widget = stuck(user)
    with mutating(user, plane, WIDGET, "/metadata/finalizers", HELD["finalizers"]):
        wait(lambda: "was undone" in user.why("widget/w --probe").root_cause)
        answer = user.why("widget/w --probe")
        assert answer.verdict == ("Widget/w", "webhook", "observed")
        user.paste(answer.command("/webhooks/0"))
        wait(lambda: "finalizers" not in user.patch(widget, RELEASED)["metadata"])
    user.await_gone(widget)


def test_a_mutating_webhook_makes_the_removal_of_a_jobs_finalizer_invalid(user, plane):
    extra = [{"name": "injected", "image": "x", "env": [{"name": "KEY", "value": "hunter2"}]}]
    job = user.create(
        JOB.manifest("once", spec={"template": {"spec": CONTAINERS | {"restartPolicy": "Never"}}})
    )
    wait(lambda: user.api.items(POD, user.namespace))
    (pod,) = user.api.items(POD, user.namespace)
    name = f"Pod/{pod['metadata']['name']}"
    with mutating(user, plane, POD, "/spec/initContainers", extra):
        wait(lambda: user.is_refused(pod))
        user.delete(job, propagationPolicy="Background")
        wait(lambda: "deletionTimestamp" in user.current(pod)["metadata"])

        unprobed = user.why(name)
        assert unprobed.verdict == (name, "finalizer", "unknown")
        assert "Job/once" not in unprobed.root_cause
        assert "It must pass the webhook inject.example.com" in unprobed.text
        assert unprobed.command("--probe").startswith("lastrites why ")

        answer = user.why(f"{name} --probe")
        assert answer.verdict == (name, "webhook", "observed")
        assert "MutatingWebhookConfiguration/injector" in answer.root_cause
        assert "is invalid: spec" in answer.root_cause
        assert "hunter2" not in answer.text + str(answer.json)
        user.paste(answer.command("/webhooks/0"))
        user.await_gone(pod)


def test_an_operator_has_gone_and_left_its_webhook(user):
    widgets = [user.create(WIDGET.manifest(name, HELD), "widget-operator") for name in "ab"]
    bystanders = [
        webhook(user, "lenient", WIDGET, failurePolicy="Ignore"),
        webhook(user, "creation", WIDGET, "CREATE"),
        webhook(user, "others", RULED),
        webhook(user, "labelled", WIDGET, objectSelector={"matchLabels": {"not": "these"}}),
        webhook(user, "elsewhere", WIDGET, namespaceSelector={"matchLabels": {"not": "here"}}),
    ]
    left = user.create(VALIDATING.manifest("left", webhooks=[*bystanders, webhook(user, "dead", WIDGET)]))
    wait(lambda: user.is_refused(widgets[0]))
    user.delete(user.own_namespace)
    user.await_condition(user.own_namespace, "NamespaceFinalizersRemaining")

    answer = user.why(f"ns/{user.namespace}")
    assert answer.verdict == ("Widget/a", "webhook", "observed")
    assert "dead.example.com" in answer.root_cause
    assert "its Service ops/hooks does not exist" in answer.root_cause
    assert not any(each["name"] in answer.text for each in bystanders)
    assert "failed calling webhook" in user.why("widget/a --probe").root_cause
    listed = user.why("-A --older-than 0")
    assert listed.text.count("dead.example.com of") == 1
    uids = {each["metadata"]["uid"] for each in (*widgets, user.own_namespace)}
    assert uids in [set(group["targets"]) for group in listed.json["groups"]]

    user.paste(answer.command("/webhooks/5"))
    assert len(user.current(left)["webhooks"]) == len(bystanders)
    wait(lambda: not user.is_refused(widgets[0]))
    user.paste(answer.command("/metadata/finalizers"))
    user.paste(user.why("widget/b").command("/metadata/finalizers"))
    user.await_gone(user.own_namespace)


def test_a_stored_object_breaks_a_new_rule(user):
    rule = user.delete(user.create(RULED.manifest("old", HELD, spec={"size": 9})))
    properties = {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}
    validation = {"rule": "self.spec.size < 5", "message": "size must be under 5"}
    stricter = crd(RULED, properties=properties, **{"x-kubernetes-validations": [validation]})
    user.patch(stricter, {"spec": stricter["spec"]})
    wait(lambda: user.is_refused(rule, RELEASED))

    assert user.why("rule/old").command("--probe")
    answer = user.why("rule/old --probe")
    assert answer.verdict == ("Rule/old", "invalid", "observed")
    assert "size must be under 5" in answer.root_cause
    assert answer.command("edit")

    mended = user.patch(rule, {"spec": {"size": 1}})
    answer = user.why("rule/old --probe")
    assert "A dry run of the removal of its finalizer was accepted" in answer.text
    assert user.current(rule) == mended
    user.paste(answer.command("/metadata/finalizers"))
    user.await_gone(rule)


def test_a_policy_has_lost_its_parameter_and_stops_the_garbage_collector(user):
    owner = user.create(WIDGET.manifest("owner"))
    hook = webhook(user, "", WIDGET)
    spec = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [{"expression": "true"}]}
    scope = {"resourceRules": hook["rules"], "namespaceSelector": hook["namespaceSelector"]}
    user.create(POLICY.manifest("limits", spec=spec | {"matchConstraints": scope}))
    reference = {"name": "limits", "parameterNotFoundAction": "Deny"}
    user.create(
        BINDING.manifest(
            "all", spec={"policyName": "limits", "paramRef": reference, "validationActions": ["Deny"]}
        )
    )
    wait(lambda: user.is_refused(owner))
    user.delete(owner, propagationPolicy="Foreground")

    for answer in (user.why("widget/owner"), user.why("widget/owner --probe")):
        assert answer.verdict == ("Widget/owner", "policy", "observed")
        assert f"there is no ConfigMap/limits in {user.namespace}" in answer.root_cause
    user.paste(answer.command("delete"))
    user.await_gone(owner)


@pytest.mark.parametrize(
    ("operation", "propagation", "cause"),
    [("DELETE", "Foreground", "ConfigMap/part"), ("UPDATE", "Orphan", "Widget/owner")],
)
def test_a_webhook_without_endpoints_guards_a_dependent(user, operation, propagation, cause):
    owner = user.create(WIDGET.manifest("owner"))
    part = user.create(CONFIG_MAP.manifest("part", owned_by(owner, blockOwnerDeletion=True)))
    user.create(SERVICE.manifest("hooks", spec={"ports": [{"port": 443}], "clusterIP": "None"}))
    client = {"service": {"namespace": user.namespace, "name": "hooks"}}
    hooks = [webhook(user, "guard", CONFIG_MAP, operation, clientConfig=client), webhook(user, "sign", RULED)]
    sign = user.create(RULED.manifest("sign", spec={"size": 1}))
    user.create(VALIDATING.manifest("guard", webhooks=hooks))
    wait(lambda: user.is_refused(sign))
    user.delete(owner, propagationPolicy=propagation)

    answer = user.why("widget/owner")
    assert answer.verdict == (cause, "webhook", "observed")
    assert "has no ready endpoint" in answer.root_cause
    assert user.why("widget/owner --probe").verdict == answer.verdict
    user.paste(answer.command("/webhooks/0"))
    user.await_gone(owner)
    assert bool(user.current(part)) == (propagation == "Orphan")


def test_a_dead_delete_webhook_holds_a_namespace(user):
    kept = user.create(CONFIG_MAP.manifest("kept"))
    hook = webhook(user, "dead", CONFIG_MAP)
    hook["rules"][0]["operations"].append("DELETE")
    user.create(VALIDATING.manifest("dead", webhooks=[hook]))
    wait(lambda: user.is_refused(kept))
    user.delete(user.own_namespace)
    user.await_condition(user.own_namespace, "NamespaceDeletionContentFailure")

    answer = user.why(f"ns/{user.namespace}")
    assert answer.verdict[1:] == ("webhook", "observed")
    assert "its Service ops/hooks does not exist" in answer.root_cause
    user.paste(answer.command("/webhooks/0"))
    user.await_gone(user.own_namespace)


def test_a_dead_conversion_webhook_hides_an_object_and_holds_its_namespace(user):
    face = user.create(TWO_FACED.manifest("old", HELD))
    definition = crd(TWO_FACED)
    (first,) = definition["spec"]["versions"]
    conversion = {
        "strategy": "Webhook",
        "webhook": {"clientConfig": NOWHERE, "conversionReviewVersions": ["v1"]},
    }
    versions = [first, first | {"name": "v2", "storage": False}]
    user.delete(face)
    user.patch(definition, {"spec": {"versions": versions, "conversion": conversion}})
    wait(lambda: user.is_refused(face | {"apiVersion": "example.com/v2"}))
    user.delete(user.own_namespace)
    user.await_condition(user.own_namespace, "NamespaceDeletionContentFailure")

    for name, certainty in (("face/old --probe", "likely"), (f"ns/{user.namespace}", "observed")):
        answer = user.why(name)
        assert answer.verdict[1:] == ("conversion", certainty)
        assert (
            f"{CRD.name}/faces.example.com fails: its Service ops/hooks does not exist" in answer.root_cause
        )
    user.paste(answer.command("/spec/conversion"))
    wait(lambda: not user.is_refused(face | {"apiVersion": "example.com/v2"}))
    assert user.why("faces.v1.example.com/old").cause["api_version"] == "example.com/v1"
    user.paste(user.why("face/old").command("/metadata/finalizers"))
    user.await_gone(face)


# Is the controller there?


def test_the_operator_went_with_its_namespace_and_the_pause_is_not_blamed(user):
    user.create(
        deployment("source-controller"), status={"replicas": 1, "readyReplicas": 1}, namespace="default"
    )
    user.create(deployment("kustomize-controller"))
    held = {"finalizers": ["finalizers.example.com"]}
    widget = user.create(WIDGET.manifest("app", held, spec={"suspend": True}), "kustomize-controller")
    user.delete(user.own_namespace)
    user.await_condition(user.own_namespace, "NamespaceFinalizersRemaining")

    answer = user.why(f"ns/{user.namespace}")
    assert answer.verdict == ("Widget/app", "controller-gone", "likely")
    assert "is not running" in answer.root_cause
    assert "paused" not in answer.root_cause
    assert [each["code"] for each in answer.cause["observations"]] == ["paused"]
    assert "Reinstall" in answer.best["next_steps"][1]["text"]

    user.create(
        deployment("kustomize-controller"), status={"replicas": 1, "readyReplicas": 1}, namespace="default"
    )
    assert user.why("widget/app").cause["controllers"]["finalizers.example.com"]["state"] == "running"
    user.patch(widget, RELEASED)  # as the reinstalled controller would
    user.await_gone(user.own_namespace)


def test_a_controller_is_found_by_its_name_its_permissions_or_its_lease(user):
    def controller(name):
        answer = user.why(f"widget/{name}")
        (found,) = answer.cause["controllers"].values()
        return answer.best["code"], found["state"], found["certainty"], answer

    gizmos = user.create(deployment("gizmos", image="example.com/gizmo-operator:v1", replicas=0))
    stuck(user, "named", by="gizmo-operator")
    *verdict, answer = controller("named")
    assert verdict == ["controller-gone", "gone", "observed"]
    user.paste(answer.command("scale"))
    crashing = {"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    user.create(
        POD.manifest("gizmos-1", {"labels": {"app": "gizmos"}}, spec=CONTAINERS),
        status={"containerStatuses": [crashing]},
    )
    *verdict, answer = controller("named")
    assert verdict == ["controller-failing", "failing", "observed"]
    assert "Pod/gizmos-1 is in CrashLoopBackOff" in answer.root_cause
    user.patch(gizmos, {"status": {"replicas": 1, "readyReplicas": 1}}, "status")
    *verdict, answer = controller("named")
    assert verdict == ["finalizer", "running", "observed"]
    assert "The cause is unknown" in answer.root_cause
    assert "/metadata/finalizers" not in answer.text

    stuck(user, "nameless", by="manager")
    assert controller("nameless")[:3] == ("controller-gone", "gone", "guess")
    rule = {"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["update"]}
    user.create(CLUSTER_ROLE.manifest("widgets", rules=[rule]))
    account = {"kind": "ServiceAccount", "name": "robot", "namespace": user.namespace}
    user.create(
        ROLE_BINDING.manifest(
            "widgets", roleRef={"kind": "ClusterRole", "name": "widgets"}, subjects=[account]
        )
    )
    user.create(deployment("acme", serviceAccountName="robot"), status={"replicas": 1, "readyReplicas": 1})
    assert controller("nameless")[:3] == ("finalizer", "running", "likely")
    held = {
        "holderIdentity": "acme-5d9-x_1",
        "leaseDurationSeconds": 15,
        "renewTime": "2020-01-01T00:00:00.000000Z",
    }
    lease = user.create(LEASE.manifest("1a2b3c.example.com", spec=held))
    assert controller("nameless")[:3] == ("controller-failing", "failing", "likely")
    user.patch(lease, {"spec": {"renewTime": micro_time(), "leaseDurationSeconds": 600}})
    assert controller("nameless")[:3] == ("finalizer", "running", "likely")
    user.delete(lease)


# What the cluster already says


def test_an_api_service_has_lost_its_service_and_a_user_who_may_only_read_the_namespace_is_told(user):
    spec = {"group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    user.create(API_SERVICE.manifest("v1.metrics.example.com", spec=spec | NOWHERE))
    user.create(
        CLUSTER_ROLE.manifest(
            "peek", rules=[{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}]
        )
    )
    user.create(
        ROLE_BINDING.manifest(
            "peek", roleRef={"kind": "ClusterRole", "name": "peek"}, subjects=[{"kind": "User", "name": "jo"}]
        )
    )
    widget = user.create(WIDGET.manifest("w", HELD))
    user.delete(user.own_namespace)
    user.await_condition(user.own_namespace, "NamespaceDeletionDiscoveryFailure")

    limited = user.why(f"ns/{user.namespace} --as jo --probe")
    assert "metrics.example.com/v1" in limited.root_cause
    assert "example.com/keep in 1 resource instances" in limited.root_cause
    user.patch(widget, RELEASED)

    answer = user.why(f"ns/{user.namespace}")
    assert answer.verdict[1:] == ("api-service", "observed")
    assert "APIService/v1.metrics.example.com is unavailable" in answer.root_cause
    assert "its Service ops/hooks does not exist" in answer.root_cause
    user.paste(answer.command("delete"))
    user.await_gone(user.own_namespace)


def test_dependents_are_re_created_as_fast_as_they_are_collected(user):
    owner, done = user.create(WIDGET.manifest("collector")), threading.Event()
    api = Api(user.api.connection, "telemetry-operator")
    # Each is collected only once its successor exists, as a Deployment lingers until its Pods have stopped.
    metadata = owned_by(owner, blockOwnerDeletion=True) | HELD | {"namespace": user.namespace}

    def operate(part):
        while not done.wait(0.2) and user.current(owner):
            successor = api.create(deployment(f"part-{next(NUMBERS)}", metadata))
            with tolerating(404):
                user.patch(part, RELEASED)
            part = successor
        user.patch(part, RELEASED)

    operator = threading.Thread(target=operate, args=[api.create(deployment("part", metadata))])
    operator.start()
    try:
        user.delete(owner, propagationPolicy="Foreground")
        for _ in range(3):
            answer = user.why("widget/collector")
            assert answer.verdict == ("Widget/collector", "recreated", "observed")
            assert "re-created after its deletion began, by telemetry-operator" in answer.root_cause
            assert answer.text.count("Root cause") == 1
        user.paste(answer.command("--cascade=background"))
        user.await_gone(owner)
    finally:
        done.set()
        operator.join()


def test_without_foreground_deletion_a_late_dependent_is_only_a_guess(user):
    owner = stuck(user, "owner")
    began = datetime.fromisoformat(user.current(owner)["metadata"]["deletionTimestamp"])
    wait(lambda: datetime.now(UTC) > began + timedelta(seconds=1))
    user.create(CONFIG_MAP.manifest("late", owned_by(owner, blockOwnerDeletion=True)), "syncer")

    answer = user.why("widget/owner")
    assert answer.verdict == ("Widget/owner", "recreated", "guess")
    assert "a guess: its controller waits for dependents that syncer created" in answer.root_cause


def test_a_volume_cannot_be_detached(user):
    held = {"finalizers": ["external-attacher/disks-example-com"]}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disks.example.com", "volumeHandle": "1"},
    }
    volume = user.create(VOLUME.manifest("disk", held, spec=spec))
    spec = {"attacher": "disks.example.com", "nodeName": "worker", "source": {"persistentVolumeName": "disk"}}
    status = {"attached": True, "detachError": {"message": "the volume is in state error_detaching"}}
    user.create(NODE.manifest("worker"))
    attachment = user.delete(user.create(ATTACHMENT.manifest("csi-1", held, spec=spec), status=status))
    user.delete(volume)

    answer = user.why("pv/disk")
    assert answer.verdict == ("VolumeAttachment/csi-1", "reported", "observed")
    assert "error_detaching" in answer.root_cause
    assert "Do not remove the finalizer external-attacher/disks-example-com" in answer.text
    assert "/metadata/finalizers" not in answer.text
    for each in (attachment, volume):  # as the attacher would, once the storage system lets it
        user.patch(each, RELEASED)
    user.await_gone(volume)


def test_a_node_is_unreachable(user):
    node = user.create(NODE.manifest("far"), status={"conditions": [{"type": "Ready", "status": "True"}]})
    pod = user.delete(
        user.create(POD.manifest("db", spec=CONTAINERS | {"nodeName": "far"})), gracePeriodSeconds=600
    )
    assert user.why("pod/db").verdict == ("Pod/db", "kubelet", "passing")

    since = (datetime.now(UTC) - timedelta(hours=3)).isoformat()
    lost = {
        "type": "Ready",
        "status": "Unknown",
        "lastTransitionTime": since,
        "message": "Kubelet stopped posting",
    }
    user.patch(node, {"status": {"conditions": [lost]}}, "status")
    answer = user.why("pod/db")
    assert answer.verdict == ("Pod/db", "node", "observed")
    assert "its Node far is unreachable (Ready=Unknown for 3h" in answer.root_cause
    assert [step["safe"] for step in answer.best["next_steps"]] == [True, False]
    user.paste(answer.command("out-of-service"))
    with controller_manager(user.kubeconfig, "podgc"):  # a running one would take up to 20 s to look
        user.await_gone(pod)


def test_an_error_is_found_in_any_shape_and_an_old_or_harmless_one_is_not_blamed(user):
    errors = {
        "no-status": {"conditions": [{"type": "DeletionError", "message": "said 0"}]},
        "blocked": {"conditions": [{"type": "DeletionIsBlocked", "status": "True", "message": "said 1"}]},
        "by-reason": {
            "conditions": [
                {"type": "Synced", "status": False, "reason": "ReconcileError", "message": "said 2"}
            ]
        },
        "by-message": {
            "conditions": [{"type": "Gone", "status": "False", "message": "said 3: cannot empty it"}]
        },
        "map": {"conditions": {"CleanUpFailed": {"status": "True", "message": "said 4"}}},
        "nested": {"operation": {"phase": "Failed", "message": "said 5"}},
        "field": {"lastError": "said 6"},
        "unfinished": {"conditions": [{"type": "CleanUpComplete", "status": "False", "message": "said 7"}]},
        "severe": {
            "conditions": [{"type": "Ready", "status": "False", "severity": "Error", "message": "said 8"}]
        },
    }
    old = {"type": "Ready", "status": "False", "reason": "BuildFailed", "lastTransitionTime": LONG_AGO}
    well = [
        {"type": "Degraded", "status": "False", "message": "failures: none"},
        {"type": "Ready", "status": "True", "reason": "NoErrors"},
    ]
    for name, status in errors.items():
        stuck(user, name, status=status)
    warn(
        user,
        stuck(user, "well", status={"conditions": well, "failed": 0}),
        "no such image",
        lastTimestamp=LONG_AGO,
    )
    stuck(user, "old", status={"conditions": [old]})

    listed = user.why("--older-than 0")
    best = {each["name"]: each["reasons"][0] for each in listed.json["objects"].values()}
    for number, name in enumerate(errors):
        assert (best[name]["code"], f"said {number}" in best[name]["text"]) == ("reported", True)
        assert f"Root cause: {best[name]['text']}" in listed.text
    assert best["well"]["code"] == best["old"]["code"] == "controller-gone"


def test_a_deletion_error_with_no_status_is_the_root_cause(user):
    error = {"type": "DeletionError", "message": "its project does not exist"}
    app = stuck(user, "app", status={"conditions": [error]})

    answer = user.why("widget/app")
    assert answer.verdict == ("Widget/app", "reported", "observed")
    assert "DeletionError: its project does not exist" in answer.root_cause
    assert "/metadata/finalizers" not in answer.text
    user.patch(app, RELEASED)  # as its operator would, once that error is dealt with
    user.await_gone(app)


def test_a_condition_and_a_warning_say_what_still_uses_it(user):
    message = "will not be deleted until all dependents are removed: ConfigMap bucket"
    blocked = {"type": "DeletionIsBlocked", "status": "True", "reason": "HasDependents", "message": message}
    pool = stuck(user, "pool", status={"conditions": [blocked]})
    warn(user, pool, message)

    answer = user.why("widget/pool")
    assert answer.verdict == ("Widget/pool", "reported", "observed")
    assert answer.root_cause.count(message) == 1
    assert "/metadata/finalizers" not in answer.text
    assert message in user.why("-A --older-than 0").text
    user.patch(pool, RELEASED)  # as its operator would, once that dependent has gone
    user.await_gone(pool)


def test_an_owner_that_only_says_it_is_waiting_leads_on_to_its_dependent(user):
    waiting = {"type": "Deleting", "status": "True", "message": "1 part still exists"}
    summary = {
        "type": "Available",
        "status": "False",
        "message": "* Deleting: 1 part still exists * Probe failed",
    }
    owner = stuck(user, "owner", status={"conditions": [summary, waiting]})
    aside = {"type": "Inspected", "status": "Unknown", "reason": "InspectionFailed"}
    hook = {"type": "Deleting", "status": "True", "message": "waiting for the hook backup"}
    stuck(user, "part", HELD | owned_by(owner), status={"conditions": [aside, hook]})
    answer = user.why("widget/owner")
    assert (answer.verdict[0], "the hook backup" in answer.best["text"]) == ("Widget/part", True)


def test_a_cluster_role_with_a_namespaced_owner_leaks_and_its_name_stays_text(user, tmp_path):
    name = "--all $(exit 1);'x"
    owner = user.create(CONFIG_MAP.manifest("owner"))
    role = user.create(CLUSTER_ROLE.manifest(name, owned_by(owner)))
    user.delete(owner)

    answer = user.why(f'"clusterrole/{name}"')
    assert answer.verdict == (f"ClusterRole/{name}", "owner-invalid", "observed")
    assert "will never be garbage-collected" in answer.root_cause
    assert "cannot have a namespaced owner" in answer.root_cause
    assert user.why("-A").json["leaks"] == [role["metadata"]["uid"]]
    user.paste(answer.command("delete"))
    assert not user.current(role)
    assert user.api.get(CLUSTER_ROLE, "view")


@pytest.mark.parametrize(
    ("volume", "phase"),
    [
        ({"ephemeral": {"volumeClaimTemplate": {"spec": ROOM}}}, "Running"),
        ({"persistentVolumeClaim": {"claimName": "db-data"}}, "Succeeded"),
    ],
)
def test_a_pod_holds_a_claim(user, volume, phase):
    spec = CONTAINERS | {
        "nodeName": "any",
        "volumes": [{"name": "data"} | volume],
        "terminationGracePeriodSeconds": 0,
    }
    pod = user.create(POD.manifest("db", spec=spec), status={"phase": phase})
    claim = user.delete(user.create(CLAIM.manifest("db-data", owned_by(pod, controller=True), spec=ROOM)))

    answer = user.why("pvc/db-data")
    assert answer.verdict == ("Pod/db", "not-deleted", "observed")
    assert dig(answer.best["next_steps"][0], "safe") == (phase == "Succeeded")
    user.paste(answer.command("delete"))
    user.await_gone(claim)
