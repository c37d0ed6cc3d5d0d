"""States from public reports in which the cause is one step away. Each test links its report."""

from contextlib import closing
from subprocess import CalledProcessError

import pytest

from lastrites.environment.environment import Environment
from lastrites.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, PERSISTENT_VOLUME, SERVICE_ACCOUNT, Kind
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.stuck import NUMBERS, User, cluster_scoped, crd, deployment, owned_by, warn

pytestmark = pytest.mark.long

ACCOUNT, USAGE = (
    cluster_scoped("cloud.broker.test/v1", each) for each in ("AccountConfig", "AccountConfigUsage")
)
GATE_CLASS = cluster_scoped("gates.test/v1", "GateClass", "gateclasses")
COPY, DISK, MIRROR, KEEPER, QUEUE, TOPIC, GATE, ROUTE, STORE, POOL = KINDS = [
    Kind(f"{group}/v1", name, f"{name.lower()}s")
    for group, names in {
        "cloud.broker.test": ["Copy"],
        "disks.test": ["Disk", "Mirror", "ProcessKeeper"],
        "queues.post.test": ["QueueCluster", "QueueTopic"],
        "gates.test": ["Gate", "Route"],
        "store.heap.test": ["HeapCluster", "HeapPool"],
    }.items()
    for name in names
]
READY = {"replicas": 1, "readyReplicas": 1}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with closing(Environment(Settings(results=tmp_path_factory.mktemp("results")))) as environment:
        environment.prepare([KUBERNETES])
        environment.plane().install_crds(list(map(crd, (ACCOUNT, USAGE, GATE_CLASS, *KINDS))))
        yield environment.plane()


@pytest.fixture
def user(plane, tmp_path):
    user = User(plane, f"reported-{next(NUMBERS)}", tmp_path)
    yield user
    user.tidy()


def operator(user, name, *rules, **options):
    """It runs in another namespace, with a ClusterRole of these groups, resources and verbs."""
    rules = [
        {"apiGroups": [group], "resources": [plural], "verbs": verbs.split()}
        for group, plural, verbs in rules
    ]
    user.create(CLUSTER_ROLE.manifest(name, rules=rules))
    account = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [account]}
    user.create(cluster_scoped(CLUSTER_ROLE.api_version, "ClusterRoleBinding").manifest(name, **binding))
    user.create(deployment(name, serviceAccountName=name, **options), status=READY, namespace="default")


def stuck(user, kind, name, finalizer, by, metadata=None, **fields):
    return user.delete(
        user.create(kind.manifest(name, {"finalizers": [finalizer]} | (metadata or {}), **fields), by)
    )


def test_records_of_use_have_outlived_the_users(user):
    """https://github.com/crossplane/crossplane/issues/6665"""
    operator(user, "provider-cloud-1f3a", (ACCOUNT.group, "*", "get list watch update patch create"))
    stuck(user, ACCOUNT, "main", "in-use.broker.test", "provider", status={"users": 1})
    used_by = {"apiVersion": COPY.api_version, "kind": COPY.name, "name": "gone"}
    user.create(USAGE.manifest("7c1e", accountConfigRef={"name": "main"}, resourceRef=used_by), "provider")
    answer = user.why("accountconfig/main")
    assert answer.verdict == ("AccountConfigUsage/7c1e", "in-use", "observed")
    assert "accountConfigRef.name" in answer.root_cause


def test_no_record_of_use_is_left(user):
    """https://github.com/crossplane/crossplane/issues/3271"""
    operator(user, "provider-cloud-1f3a", (ACCOUNT.group, "*", "get list watch update patch create"))
    stuck(user, ACCOUNT, "spare", "in-use.broker.test", "provider")
    answer = user.why("accountconfig/spare")
    assert answer.verdict == ("AccountConfig/spare", "unused", "likely")
    assert answer.command("annotate")


def test_its_clean_up_must_create_something_in_its_terminating_namespace(user):
    """https://github.com/crossplane-contrib/provider-kubernetes/issues/440"""
    operator(user, "provider-cloud-1f3a", (ACCOUNT.group, "*", "*"))
    message = (
        f"cannot track its usage: nothing new in namespace {user.namespace} because it is being terminated"
    )
    failed = {"type": "Synced", "status": "False", "reason": "ReconcileError", "message": message}
    stuck(user, COPY, "a", "finalizer.broker.test", "provider", status={"conditions": [failed]})
    user.delete(user.own_namespace)
    answer = user.why(f"ns/{user.namespace}")
    assert answer.verdict[:2] == ("Copy/a", "reported")
    assert "finish by itself" not in answer.text


def test_a_part_names_in_its_status_something_that_is_gone(user):
    """https://github.com/longhorn/longhorn/issues/1801"""
    operator(user, "disks-manager", (DISK.group, "*", "*"))
    disk = stuck(user, DISK, "pvc-1", "disks.test", "disks-manager")
    fields = {"spec": {"diskName": "pvc-1"}, "status": {"processKeeperName": "keeper-r-d851"}}
    stuck(user, MIRROR, "pvc-1-r-a5", "disks.test", "disks-manager", owned_by(disk), **fields)
    answer = user.why("disk/pvc-1")
    assert answer.verdict[:2] == ("Mirror/pvc-1-r-a5", "referent-gone")
    assert "ProcessKeeper/keeper-r-d851" in answer.root_cause


def test_a_deployment_tool_set_the_finalizer_of_another_controller(user):
    """https://github.com/KBVE/kbve/pull/13224"""
    operator(user, "argocd-application-controller", ("*", "*", "*"), image="argocd")
    operator(user, "ci-runners-controller", ("runners.test", "*", "*"), ("", "serviceaccounts", "get patch"))
    stuck(user, SERVICE_ACCOUNT, "no-permission", "runners.test/cleanup-protection", "argocd-controller")
    answer = user.why("sa/no-permission")
    assert "ci-runners-controller" in answer.root_cause
    assert "nothing refers to it" in answer.root_cause
    assert "is not running" not in answer.root_cause


def test_the_controller_went_with_the_namespace_and_the_operator_that_made_it_runs_on(user):
    """https://github.com/strimzi/strimzi-kafka-operator/issues/11901"""
    operator(user, "post-cluster-operator", (TOPIC.group, "*", "*"))
    labels = {"labels": {"post.test/cluster": "events"}}
    stuck(user, TOPIC, "orders", "post.test/topic-operator", "fabric8-kubernetes-client", labels)
    user.delete(user.own_namespace)
    answer = user.why(f"ns/{user.namespace}")
    assert answer.verdict[0] == "QueueTopic/orders"
    assert answer.cause["controllers"]["post.test/topic-operator"]["state"] == "gone"


def test_what_refers_to_it_is_itself_stuck_and_says_nothing(user):
    """https://github.com/banzaicloud/koperator/issues/262"""
    operator(user, "post-operator", (TOPIC.group, "*", "*"))
    stuck(user, QUEUE, "events", "topics.queueclusters.queues.post.test", "manager")
    spec = {"clusterRef": {"name": "events", "namespace": user.namespace}}
    stuck(user, TOPIC, "metrics", "finalizer.queuetopics.queues.post.test", "manager", spec=spec)
    answer = user.why("queuecluster/events")
    assert answer.verdict == ("QueueTopic/metrics", "finalizer", "unknown")
    assert "post-operator" in answer.command("logs")


def test_the_class_went_first(user):
    """https://github.com/aws/aws-application-networking-k8s/issues/115"""
    operator(user, "lattice-controller", (GATE.group, "*", "*"))
    stuck(user, GATE, "front", "gate.lattice.test/resources", "manager", spec={"gateClassName": "lattice"})
    spec = {"parentRefs": [{"group": GATE.group, "kind": GATE.name, "name": "front"}]}
    stuck(user, ROUTE, "shop", "route.lattice.test/resources", "manager", spec=spec)
    answers = [user.why(name) for name in ("gate/front", "route/shop")]
    assert ["GateClass/lattice" in each.root_cause for each in answers] == [True, True]


def test_the_controller_may_not_write_what_it_holds(user):
    """https://github.com/kubernetes-csi/external-provisioner/issues/1277"""
    rule = ("", "persistentvolumes", "get list watch create delete")
    operator(user, "files-csi-controller", rule, image="sidecars/csi-provisioner:v5")
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
    spec["csi"] = {"driver": "files.test", "volumeHandle": "1"}
    finalizer = "external-provisioner.volume.kubernetes.io/finalizer"
    volume = stuck(user, PERSISTENT_VOLUME, "files", finalizer, "csi-provisioner", spec=spec)
    user.patch(volume, {"metadata": {"finalizers": [finalizer]}})
    warn(user, volume, "rpc error: code = NotFound desc = no such access point", "VolumeFailedDelete")
    answer = user.why("pv/files")
    assert "no such access point" in answer.root_cause
    assert "may neither patch nor update persistentvolumes" in answer.root_cause
    with pytest.raises(CalledProcessError):  # kubectl says no
        user.paste(answer.command("can-i"))


def test_the_operator_went_with_the_namespace_and_all_that_it_protects_stays(user):
    """https://github.com/rook/rook/issues/12218"""
    message = "it will not be deleted until all dependents are removed: HeapPool: [replicas]"
    blocked = {"conditions": [{"type": "DeletionIsBlocked", "status": "True", "message": message}]}
    store = stuck(user, STORE, "heap", "heapcluster.store.heap.test", "heap", status=blocked)
    stuck(user, POOL, "replicas", "heappool.store.heap.test", "heap")
    stuck(user, CONFIG_MAP, "endpoints", "store.heap.test/disaster-protection", "heap", owned_by(store))
    user.delete(user.own_namespace)
    assert user.why(f"ns/{user.namespace}").verdict[1] == "controller-gone"
