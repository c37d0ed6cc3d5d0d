"""Finalizers that wait for an object's users. The tests make the operators' few writes."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from lastrites.environment.environment import Environment
from lastrites.kube.api import Refused
from lastrites.kube.kinds import CONFIG_MAP, NODE, PERSISTENT_VOLUME_CLAIM, POD, SERVICE, Kind
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from lastrites.why.items import BUDGET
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

FARM, ADMISSION = "farm.example.com/v1", "admissionregistration.k8s.io/v1"
PLOT, TREE, HEDGE = (Kind(FARM, name, f"{name.lower()}s") for name in ("Plot", "Tree", "Hedge"))
BLUEPRINT, BARN = cluster_scoped(FARM, "Blueprint"), cluster_scoped(FARM, "Barn")
NOVEL, PHOTO = (
    Kind("books.example.org/v1", "Novel", "novels"),
    Kind("photos.example.org/v1", "Photo", "photos"),
)
POLICY = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
BINDING = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicyBinding")
CONTAINERS = {"containers": [{"name": "main", "image": "main"}]}
READY = {"replicas": 1, "readyReplicas": 1}
RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    site = {"type": "string", "description": "The name of the Plot that it encloses."}
    hedge = crd(HEDGE, properties={"spec": {"type": "object", "properties": {"site": site}}})
    with closing(Environment(Settings(results=tmp_path_factory.mktemp("results")))) as environment:
        environment.prepare([KUBERNETES])
        plane = environment.plane()
        plane.install_crds([*map(crd, (PLOT, TREE, BLUEPRINT, BARN, NOVEL, PHOTO)), hedge])
        operator = plane.api.create(deployment("farm-operator", {"namespace": "default"}))
        plane.api.update(operator | {"status": READY}, "status")
        with controller_manager(plane.kubeconfig, "disruption"):
            yield plane


@pytest.fixture
def user(plane, tmp_path):
    user = User(plane, f"used-{next(NUMBERS)}", tmp_path)
    yield user
    user.tidy()


def stuck(user, kind, name, metadata=HELD, by="farm-operator", **fields):
    return user.delete(user.create(kind.manifest(name, metadata, **fields), by))


def causes(answer):
    found = (answer.json["objects"][uid] for uid in answer.json["root_causes"])
    return {f"{each['kind']}/{each['name']}": each["reasons"][0]["code"] for each in found}


def pod_on(user, node, name, **metadata):
    return user.create(POD.manifest(name, metadata, spec=CONTAINERS | {"nodeName": node}), status=RUNNING)


def eviction_refusal(user, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    try:
        user.api.request("POST", POD.path(user.namespace, pod, "eviction"), eviction, query={"dryRun": "All"})
    except Refused as refusal:
        return refusal.message
    return ""


def test_its_users_are_named_with_the_field_and_nothing_else_is(user):
    stuck(user, PLOT, "north")
    for name, plot in (("oak", "north"), ("elm", "north"), ("ash", "south")):
        user.create(TREE.manifest(name, spec={"plot": plot, "facing": "north", "password": "hunter2"}))
    user.create(TREE.manifest("abroad", spec={"plot": "north"}), namespace="default")
    user.create(NOVEL.manifest("saga", spec={"plot": "north"}))
    user.create(CONFIG_MAP.manifest("notes", data={"plot": "north"}))

    answer = user.why("plot/north")
    assert causes(answer) == {"Tree/elm": "in-use", "Tree/oak": "in-use"}
    assert "Tree/elm (and 1 more like it: Tree/oak)" in answer.root_cause
    assert answer.text.count("[refers to it in spec.plot]") == 2
    assert not any(
        each in answer.text for each in ("Tree/ash", "abroad", "saga", "notes", "/metadata/finalizers")
    )
    assert "hunter2" not in answer.text + str(answer.json)

    user.paste(answer.command("delete"))
    assert causes(user.why("plot/north")) == {"Tree/oak": "in-use"}


def test_a_user_is_found_by_a_schema_a_label_or_a_status_in_any_namespace(user, monkeypatch):
    monkeypatch.setattr("lastrites.kube.api._PAGE", 2)  # so that the pages before it are passed over
    plot = stuck(user, PLOT, "east", {"finalizers": ["example.com/in-use"]})
    user.create(HEDGE.manifest("box", spec={"site": "east"}))
    user.create(CONFIG_MAP.manifest("deed", {"labels": {"farm.example.com/plot": "east"}}))
    for name in "abc":
        user.create(TREE.manifest(name), namespace="default")
    status = {"plotRef": {"name": "east", "namespace": user.namespace}}
    far = user.create(TREE.manifest("far", HELD, status=status), "farm-operator", namespace="default")
    root = user.create(TREE.manifest("root", HELD | owned_by(far)), "farm-operator", namespace="default")
    for each in (far, root):
        user.delete(each)
    warn(user, root, "cannot delete it: the ground is frozen")

    answer = user.why("plot/east")
    assert causes(answer) == {"ConfigMap/deed": "in-use", "Hedge/box": "in-use", "Tree/root": "reported"}
    fields = {each["field"] for each in answer.json["objects"][plot["metadata"]["uid"]]["used_by"]}
    assert fields == {"spec.site", "the label farm.example.com/plot", "status.plotRef.name"}
    assert "Root cause: Tree/root in the namespace default" in answer.text


def test_a_chain_leads_through_a_node_to_the_budget_that_keeps_its_pod(user, monkeypatch):
    monkeypatch.setattr("lastrites.kube.api._MOST_RETRIES", 0)  # a refused eviction says to come back later
    blueprint = stuck(user, BLUEPRINT, "timber")
    warn(user, blueprint, "timber-x7 has not ended yet", "Pending", type="Normal")
    barn = stuck(
        user, BARN, "timber-x7", spec={"blueprintRef": {"name": "timber"}}, status={"nodeName": "n7"}
    )
    stuck(user, NODE, "n7", HELD | owned_by(barn))
    pod_on(user, "n7", "db", labels={"app": "db"})
    pod_on(user, "n7", "web")
    budget = user.create(
        BUDGET.manifest("db", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}})
    )
    wait(lambda: user.current(budget)["status"].get("currentHealthy"))
    assert "disruption budget" in eviction_refusal(user, "db")

    answer = user.why("blueprint/timber")
    assert causes(answer) == {"PodDisruptionBudget/db": "budget"}
    chain = [
        "Blueprint/timber",
        "has not ended yet",
        "Barn/timber-x7",
        "Node/n7",
        "Pod/db",
        "PodDisruptionBudget/db",
    ]
    assert sorted(chain, key=answer.text.index) == chain
    assert "--force" not in answer.text

    pod_on(user, "elsewhere", "db-2", labels={"app": "db"})  # the cure that it advises
    wait(lambda: user.current(budget)["status"]["disruptionsAllowed"])
    assert not eviction_refusal(user, "db")
    assert causes(user.why("node/n7")) == {"Pod/db": "in-use", "Pod/web": "in-use"}


def test_a_cordoned_node_that_it_names_leads_to_a_pod_that_opts_out(user):
    user.create(NODE.manifest("n8", spec={"unschedulable": True}))
    stuck(user, TREE, "host", status={"nodeRef": {"name": "n8"}})
    pod = pod_on(user, "n8", "batch", annotations={"example.com/do-not-evict": "true"})

    answer = user.why("tree/host")
    assert causes(answer) == {"Pod/batch": "budget"}
    user.paste(answer.command("annotate"))
    assert "annotations" not in user.current(pod)["metadata"]


def test_the_error_of_what_uses_a_claim_is_quoted(user):
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    held = {"finalizers": ["photos.example.org/source-protection"]}
    claim = stuck(user, PERSISTENT_VOLUME_CLAIM, "data", held, "photo-controller", spec=room)
    user.patch(claim, {"metadata": held})
    spec, error = {"source": {"persistentVolumeClaimName": "data"}}, {"message": "its class was not found"}
    user.create(PHOTO.manifest("nightly", spec=spec, status={"error": error}))

    answer = user.why("pvc/data")
    assert answer.verdict == ("Photo/nightly", "in-use", "observed")
    assert "spec.source.persistentVolumeClaimName" in answer.root_cause
    assert "its class was not found" in answer.root_cause


def test_its_own_error_counts_for_more_than_what_merely_names_it(user):
    warn(user, stuck(user, PLOT, "west"), "cannot delete the well: access denied")
    user.create(TREE.manifest("oak", spec={"plot": "west"}))
    assert causes(user.why("plot/west")) == {"Plot/west": "reported"}


def test_with_no_user_left_it_says_so_and_offers_a_nudge(user):
    plot = stuck(user, PLOT, "bare", {"finalizers": ["example.com/in-use"]})

    answer = user.why("plot/bare")
    assert answer.verdict == ("Plot/bare", "unused", "likely")
    assert "nothing refers to it" in answer.root_cause
    assert "/metadata/finalizers" not in answer.text
    before = user.current(plot)["metadata"]
    user.paste(answer.command("annotate"))
    after = user.current(plot)["metadata"]
    assert (after["resourceVersion"] != before["resourceVersion"], after["finalizers"]) == (
        True,
        before["finalizers"],
    )


def test_whoever_may_not_look_everywhere_is_not_told_that_nothing_refers_to_it(user):
    rbac = "rbac.authorization.k8s.io/v1"
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
    user.create(Kind(rbac, "Role", "roles").manifest("reader", rules=[rule]))
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "jo"}]}
    user.create(Kind(rbac, "RoleBinding", "rolebindings").manifest("reader", **binding))
    user.create(deployment("local-operator"), status=READY)
    stuck(user, PLOT, "bare", by="local-operator")
    stuck(user, PLOT, "full", by="local-operator")
    user.create(TREE.manifest("oak", spec={"plot": "full"}))

    answer = user.why("--older-than 0 --as jo")
    assert causes(answer) == {"Tree/oak": "in-use", "Plot/bare": "finalizer"}
    assert "nothing refers" not in answer.text
    assert "what refers to it from outside its namespace" in answer.text


def test_an_upgrade_since_the_finalizer_was_set_is_suspected_and_a_restart_is_not(user):
    def roll_out(name, image):
        template = user.patch(operator, {"spec": deployment("old-operator", image=image)["spec"]})["spec"]
        metadata = owned_by(operator) | {"labels": {"app": "old-operator"}}
        spec = {key: template[key] for key in ("selector", "template")}
        user.create(Kind("apps/v1", "ReplicaSet", "replicasets").manifest(name, metadata, spec=spec))

    operator = user.create(deployment("old-operator"), status=READY)
    roll_out("first", "main:1")
    plot = stuck(user, PLOT, "old", by="old-operator")
    began = datetime.fromisoformat(user.current(plot)["metadata"]["deletionTimestamp"])
    wait(lambda: datetime.now(UTC) > began + timedelta(seconds=1))
    roll_out("restarted", "main:1")
    answer = user.why("plot/old")
    assert answer.verdict == ("Plot/old", "finalizer", "unknown")
    assert "nothing refers to it" in answer.root_cause

    roll_out("second", "main:2")
    answer = user.why("plot/old")
    assert answer.verdict == ("Plot/old", "upgraded", "guess")
    assert answer.text.index("annotate") < answer.text.index("/metadata/finalizers")
    assert "main:" not in answer.text


@pytest.mark.parametrize("name", ["agent", "collector"])
def test_a_common_name_alone_blames_no_workload(user, name):
    user.create(deployment(name))
    stuck(user, NOVEL, "saga", {"finalizers": ["books.example.org/keep"]}, by=name)
    assert user.why("novel/saga").verdict[2] == "guess"


def test_what_it_names_for_its_clean_up_has_gone(user):
    plot = stuck(user, PLOT, "leased", spec={"loginSecretRef": {"name": "login"}, "clientSecret": "hunter2"})
    answer = user.why("plot/leased")
    assert answer.verdict == ("Plot/leased", "referent-gone", "guess")
    assert "hunter2" not in answer.text

    warn(user, plot, 'secrets "login" not found')
    assert user.why("plot/leased").verdict == ("Plot/leased", "referent-gone", "observed")


def test_a_refusal_names_the_class_that_went_before_its_ingress(user):
    ingresses = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
    spec = {
        "ingressClassName": "edge",
        "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}},
    }
    user.create(SERVICE.manifest("web", spec={"ports": [{"port": 80}], "clusterIP": "None"}))
    ingress = stuck(user, ingresses, "shop", spec=spec)
    rule = {
        "apiGroups": [ingresses.group],
        "apiVersions": ["*"],
        "resources": ["*"],
        "operations": ["UPDATE"],
    }
    validation = {"expression": "false", "message": 'IngressClass "edge" not found'}
    user.create(
        POLICY.manifest(
            "classes", spec={"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
        )
    )
    user.create(BINDING.manifest("classes", spec={"policyName": "classes", "validationActions": ["Deny"]}))
    wait(lambda: user.is_refused(ingress))

    assert "a guess: its clean-up needs IngressClass/edge" in user.why("ingress/shop").root_cause
    answer = user.why("ingress/shop --probe")
    assert answer.verdict == ("Ingress/shop", "referent-gone", "observed")
    assert "ValidatingAdmissionPolicy/classes" in answer.root_cause


def test_of_too_many_users_some_are_followed_and_it_says_so(user, monkeypatch):
    monkeypatch.setattr("lastrites.why.search._MOST_TO_ONE", 2)
    stuck(user, PLOT, "orchard")
    for name in "abc":
        user.create(TREE.manifest(name, spec={"plot": "orchard"}))
    answer = user.why("plot/orchard")
    assert list(causes(answer)) == ["Tree/a", "Tree/b"]
    assert "too many to follow: more references from trees.farm.example.com" in answer.text


def test_force_comes_after_any_other_cause(user):
    pod = user.create(POD.manifest("db", HELD, spec=CONTAINERS | {"nodeName": "lost"}), "lost-operator")
    user.create(deployment("lost-operator", replicas=0))
    user.delete(pod)
    answer = user.why("pod/db")
    assert answer.verdict == ("Pod/db", "controller-gone", "observed")
    assert answer.text.index(" scale ") < answer.text.index("--force")


def test_a_policy_can_hold_a_webhook_configuration(user):
    configuration = cluster_scoped(ADMISSION, "ValidatingWebhookConfiguration")
    held = stuck(user, configuration, "held")
    rule = {
        "apiGroups": [configuration.group],
        "apiVersions": ["*"],
        "resources": ["*"],
        "operations": ["UPDATE"],
    }
    spec = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [{"expression": "true"}]}
    policy = stuck(user, POLICY, "all", spec=spec | {"matchConstraints": {"resourceRules": [rule]}})
    reference = {"name": "limits", "namespace": "default", "parameterNotFoundAction": "Deny"}
    binding = {"policyName": "all", "paramRef": reference, "validationActions": ["Deny"]}
    user.create(BINDING.manifest("all", spec=binding))
    wait(lambda: user.is_refused(held))
    assert not user.is_refused(policy)

    assert user.why("validatingwebhookconfiguration/held").verdict[1:] == ("policy", "observed")
    assert user.why("validatingadmissionpolicy/all").verdict[1] != "policy"
