"""Who a new Pod is to the cluster: its objects, its ServiceAccount's files, and its predecessor's Leases."""

from collections.abc import Iterator

from lastrites.deploy.pod.spec import Pod
from lastrites.environment.control_plane import ControlPlane
from lastrites.history.entries import Write
from lastrites.kube.api import tolerating
from lastrites.kube.kinds import DEPLOYMENT, REPLICA_SET, SERVICE_ACCOUNT, Json, Kind, dig
from lastrites.kube.leases import LEASE
from lastrites.proxy.callers import Caller, service_account_user
from lastrites.scenario.run import ScenarioRun

_TOKEN_SECONDS = 24 * 3600


def ensure_account(pod: Pod, plane: ControlPlane) -> None:
    if pod.account == "default":  # its controller may not be running yet
        with tolerating(409):
            plane.api.create(SERVICE_ACCOUNT.manifest("default", {"namespace": pod.namespace}))


def install_objects(pod: Pod, plane: ControlPlane) -> Iterator[Json]:
    """For a program that looks itself up, and goes on from there to its workload.

    No owner is marked as the controller, which would then remove the Pod as one too many.
    """
    owner = {"apiVersion": DEPLOYMENT.api_version, "kind": pod.kind, "name": pod.workload}
    own = pod.as_object()
    labels = {"lastrites.example/selects": "nothing"}
    template = {"metadata": {"labels": labels}, "spec": own["spec"]}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    replica_set = REPLICA_SET.manifest(pod.name, {"namespace": pod.namespace}, spec=spec)
    for each in (replica_set, own) if pod.kind == DEPLOYMENT.name else (own,):
        if found := plane.api.get(plane.api.kind_of(owner), owner["name"], pod.namespace):
            each["metadata"]["ownerReferences"] = [owner | {"uid": found["metadata"]["uid"]}]
        with tolerating(403, 422):  # few programs need it
            plane.install(each)
            yield each
        owner = {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": pod.name}


def may_create(pod: Pod, plane: ControlPlane, kind: Kind) -> bool:
    asked = {"verb": "create", "group": kind.group, "resource": kind.plural}
    review = {"spec": {"user": service_account_user(pod.namespace, pod.account), "resourceAttributes": asked}}
    answer = plane.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return bool(answer["status"]["allowed"])


def account_files(pod: Pod, plane: ControlPlane, actor: str) -> dict[str, bytes]:
    ensure_account(pod, plane)
    path = SERVICE_ACCOUNT.path(pod.namespace, pod.account, "token")
    token = plane.api.request("POST", path, {"spec": {"expirationSeconds": _TOKEN_SECONDS}})["status"][
        "token"
    ]
    plane.proxy.admit(Caller(actor, service_account_user(pod.namespace, pod.account)), token)
    return {"token": token.encode(), "ca.crt": plane.authority.pem, "namespace": pod.namespace.encode()}


def release_leases(pod: Pod, plane: ControlPlane, actor: str, run: ScenarioRun) -> None:
    """As a leader does that shuts down in good order, so that its successor need not wait."""
    writes = (each for each in run.history.entries if isinstance(each, Write) and each.key.is_lease)
    leases = {(each.name, each.namespace) for each in writes if each.actor == actor}
    # One that came with the manifests outlasts a scenario.
    for each in plane.api.items(LEASE, pod.namespace):
        if pod.name in (dig(each, "spec", "holderIdentity") or ""):
            leases.add((each["metadata"]["name"], pod.namespace))
    for name, namespace in leases:
        if namespace != run.clusters.recorder().namespace:
            with tolerating(404):
                plane.api.patch(LEASE, name, {"spec": {"holderIdentity": ""}}, namespace)
