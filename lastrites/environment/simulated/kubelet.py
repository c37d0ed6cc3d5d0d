"""One kubelet for all the simulated Nodes. It starts no container, and only says that it has."""

import itertools
from ipaddress import ip_network

from lastrites.environment.simulated import pod_status
from lastrites.environment.simulated.hardware import DRIVER, NODES
from lastrites.environment.simulated.simulator import Simulator, is_terminating
from lastrites.kube.api import Api
from lastrites.kube.kinds import (
    NODE,
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    POD,
    VOLUME_ATTACHMENT,
    Json,
    Kind,
    dig,
    name_and_namespace,
)
from lastrites.names import KUBELET
from lastrites.proxy.server import INJECTED, Proxy

#: On a Job's Pod, it stands for work that takes longer than any scenario.
KEEP_RUNNING = "lastrites.example/keep-running"

_POD_NETWORK = ip_network("198.18.0.0/15")  # set aside for tests, so that no real host has these
_SIGTERM = 143


class SimulatedKubelet(Simulator):
    actor = KUBELET
    steps = ("start", "finish", "stop")
    follows = (NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, VOLUME_ATTACHMENT, POD)

    def __init__(self, api: Api, proxy: Proxy) -> None:
        self._addresses = itertools.cycle(range(1, _POD_NETWORK.num_addresses - 1))
        self._mounts: dict[str, list[str]] = {}  # by the Pod's UID, as its claim may go before it does
        super().__init__(api, proxy)

    def waiting_on(self, kind: Kind, changed: Json) -> list[Json]:
        if kind == POD:
            return self.all(NODE) if changed["metadata"]["uid"] in self._mounts else []
        return [pod for pod in self.all(POD) if pod["status"]["phase"] == "Pending"]

    def reconcile(self, kind: Kind, found: Json) -> None:
        if kind == NODE and found["metadata"]["name"] in NODES:
            self._report_volumes(found)
        if kind != POD or found["spec"].get("nodeName") not in NODES:
            return
        if is_terminating(found):
            self._stop(found)
        elif found["status"]["phase"] == "Pending":
            self._start(found)
        elif found["status"]["phase"] == "Running":
            self._keep_up(found)

    def _report_volumes(self, node: Json) -> None:
        """This is all that keeps a controller manager with a stale cache from detaching a mounted volume."""
        pods = (each for each in self.all(POD) if each["spec"].get("nodeName") == node["metadata"]["name"])
        running = (each["metadata"]["uid"] for each in pods if each["status"]["phase"] == "Running")
        in_use = sorted({volume for uid in running for volume in self._mounts.get(uid, [])})
        if in_use != node["status"].get("volumesInUse", []):
            self._report(node, node["status"] | {"volumesInUse": in_use})

    def _start(self, pod: Json) -> None:
        volumes = [self._attached_volume(pod, claim) for claim in _claims_of(pod)]
        if all(volumes):
            ours = (each["spec"]["csi"] for each in volumes if each and _is_ours(each))
            if mounts := [f"kubernetes.io/csi/{DRIVER}^{each['volumeHandle']}" for each in ours]:
                self._mounts[pod["metadata"]["uid"]] = mounts
            self.attempt(
                "start",
                pod,
                lambda: self._report(pod, self._running(pod)),
                lambda: self._report(pod, pod_status.waiting(pod, "ImagePullBackOff", INJECTED)),
            )

    def _keep_up(self, pod: Json) -> None:
        if _is_of_a_job(pod) and pod["metadata"].get("annotations", {}).get(KEEP_RUNNING, "false") == "false":
            self.attempt("finish", pod, lambda: self._exit(pod, 0), lambda: self._exit(pod, 1))
        elif pod["spec"].get("readinessGates"):
            self._report(pod, self._running(pod))

    def _stop(self, pod: Json) -> None:
        def stop() -> None:
            if not pod_status.has_ended(pod):
                if pod["status"]["phase"] == "Pending":
                    self._report(pod, pod_status.never_started(pod))
                else:
                    self._exit(pod, _SIGTERM if _is_of_a_job(pod) else 0)
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                same = {"uid": pod["metadata"]["uid"]}
                self.api.delete(POD, *name_and_namespace(pod), gracePeriodSeconds=0, preconditions=same)

        self.attempt("stop", pod, stop, lambda: self.warn(pod, "FailedKillPod"))

    def _running(self, pod: Json) -> Json:
        address = pod["status"].get("podIP") or str(_POD_NETWORK[next(self._addresses)])
        return pod_status.running(pod, address) | {"hostIP": NODES[pod["spec"]["nodeName"]]}

    def _exit(self, pod: Json, code: int) -> None:
        self._report(pod, pod_status.exited(pod, code))

    def _report(self, found: Json, status: Json) -> None:
        if status != found["status"]:
            self.api.update(found | {"status": status}, "status")

    def _attached_volume(self, pod: Json, claim_name: str) -> Json | None:
        claim = self.get(PERSISTENT_VOLUME_CLAIM, claim_name, pod["metadata"]["namespace"])
        if not claim or claim["status"]["phase"] != "Bound":
            return None
        volume = self.get(PERSISTENT_VOLUME, claim["spec"]["volumeName"])
        if volume and not _is_ours(volume):
            return volume
        attached = any(
            dig(each, "status", "attached")
            and each["spec"]["nodeName"] == pod["spec"]["nodeName"]
            and each["spec"]["source"].get("persistentVolumeName") == claim["spec"]["volumeName"]
            for each in self.all(VOLUME_ATTACHMENT)
        )
        return volume if attached else None


def _is_ours(volume: Json) -> bool:
    return bool(dig(volume, "spec", "csi", "driver") == DRIVER)


def _is_of_a_job(pod: Json) -> bool:
    owners = pod["metadata"].get("ownerReferences", [])
    return any((each["apiVersion"], each["kind"]) == ("batch/v1", "Job") for each in owners)


def _claims_of(pod: Json) -> list[str]:
    """Only those that a container uses, as no other is ever attached."""
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
    uses = ("volumeMounts", "volumeDevices")
    used = {each["name"] for container in containers for use in uses for each in container.get(use, [])}
    return [
        dig(each, "persistentVolumeClaim", "claimName") or f"{pod['metadata']['name']}-{each['name']}"
        for each in pod["spec"].get("volumes", [])
        if each["name"] in used and ("persistentVolumeClaim" in each or "ephemeral" in each)
    ]
