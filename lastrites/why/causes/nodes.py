"""Pods and volumes that wait for a Node."""

from collections.abc import Iterator
from datetime import timedelta

from lastrites.facts.certainty import Certainty
from lastrites.facts.status import conditions, maps
from lastrites.kube.kinds import NODE, dig
from lastrites.why.ages import format_age
from lastrites.why.items import Item
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.reasons import Reason, Step, address, address_of

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


def kubelet(pod: Item, lookups: Lookups) -> Iterator[Reason]:
    text = f"the kubelet on the Node {pod.node} has not confirmed that it has stopped"
    if trouble := list(node_trouble(pod, lookups)):
        yield from (*trouble, Reason("kubelet", text, Certainty.UNKNOWN))
    elif pod.deleted_at and lookups.now < pod.deleted_at + timedelta(seconds=pod.grace_seconds):
        text += f", but its grace period of {format_age(timedelta(seconds=pod.grace_seconds))} is not over"
        yield Reason("kubelet", text, Certainty.PASSING, (Step("Wait."),))
    else:
        advice = (
            f"Read the logs of the kubelet and the container runtime on {pod.node}. Deleting the Pod by "
            "force would leave its containers running and its volumes mounted."
        )
        yield Reason("kubelet", text, Certainty.UNKNOWN, (Step(advice, ("describe", *address_of(pod))),))


def node_trouble(item: Item, lookups: Lookups) -> Iterator[Reason]:
    name = item.node or ""
    try:
        node = lookups.get(NODE, name)
    except Unseen:
        return
    if node is None:
        look = Step(
            "kube-controller-manager removes such a Pod within minutes. If it has not, read its logs."
        )
        text = "Failing that, force it, once you know that the machine is off. Or two copies may run."
        force = Step(text, ("delete", *address_of(item), "--force", "--grace-period=0"), safe=False)
        steps = [look, force] if item.grace_seconds else []
        yield Reason(
            "node", f"its Node {name} no longer exists", steps=tuple(steps), is_last_resort=bool(steps)
        )
        return
    ready = conditions(node).get("Ready")
    if ready is None or ready.is_true:
        return
    state = f"Ready={ready.status}" + (f" for {format_age(lookups.now - ready.time)}" if ready.time else "")
    said = f": {ready.message}" if ready.message else ""
    steps = [Step("If the machine can be brought back, do that.", ("describe", *address("node", name)))]
    if any(each["key"] == _OUT_OF_SERVICE for each in maps(dig(node, "spec", "taints"))):
        steps.append(Step("It is marked out of service, so kube-controller-manager should soon release it."))
    else:
        text = (
            "Or, once you know that the machine is off, mark it out of service. If it still runs, that can "
            "corrupt its volumes."
        )
        taint = ("taint", "node", name, f"{_OUT_OF_SERVICE}=nodeshutdown:NoExecute")
        steps.append(Step(text, taint, safe=False))
    word = "unreachable" if ready.status == "Unknown" else "not ready"
    yield Reason("node", f"its Node {name} is {word} ({state}){said}", steps=tuple(steps), source=name)
