"""The status that a kubelet gives a Pod at each stage of its life."""

from lastrites.environment.simulated.simulator import now
from lastrites.kube.kinds import Json, dig


def has_ended(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def waiting(pod: Json, reason: str, message: str) -> Json:
    state = {"waiting": {"reason": reason, "message": message}}
    return _status(pod, "Pending", state, state)


def running(pod: Json, address: str) -> Json:
    since = dig(pod, "status", "startTime") or now()
    status = _status(pod, "Running", {"running": {"startedAt": since}}, _terminated(0, since, since))
    return status | {"podIP": address, "podIPs": [{"ip": address}]}


def exited(pod: Json, code: int) -> Json:
    since = dig(pod, "status", "startTime") or now()
    phase = "Failed" if code else "Succeeded"
    return _status(pod, phase, _terminated(code, since, now()), _terminated(0, since, since))


def never_started(pod: Json) -> Json:
    """Of a Pod that is deleted first. A kubelet cannot find its containers, and takes them for killed."""
    state = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
    return _status(pod, "Failed", state, state)


def _terminated(code: int, since: str, until: str) -> Json:
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": since, "finishedAt": until}}


def _status(pod: Json, phase: str, state: Json, init_state: Json) -> Json:
    spec, old = pod["spec"], pod["status"]
    conditions = {each["type"]: each for each in old.get("conditions", [])}
    gates = [dig(conditions, each["conditionType"], "status") for each in spec.get("readinessGates", [])]
    runs = phase == "Running"
    for name, holds in {
        "PodScheduled": True,
        "Initialized": phase != "Pending",
        "ContainersReady": runs,
        "Ready": runs and all(each == "True" for each in gates),
    }.items():
        if dig(conditions, name, "status") != str(holds):
            conditions[name] = {"type": name, "status": str(holds), "lastTransitionTime": now()}
    status = {
        **old,
        "phase": phase,
        "startTime": old.get("startTime") or now(),
        "conditions": list(conditions.values()),
        "containerStatuses": [_container(each, state) for each in spec["containers"]],
    }
    if first := spec.get("initContainers"):  # one that restarts is a sidecar, and runs with the rest
        status["initContainerStatuses"] = [
            _container(each, state if each.get("restartPolicy") == "Always" else init_state) for each in first
        ]
    return status


def _container(container: Json, state: Json) -> Json:
    runs = "running" in state
    head = {"name": container["name"], "image": container.get("image", ""), "imageID": ""}
    return head | {"state": state, "lastState": {}, "ready": runs, "started": runs, "restartCount": 0}
