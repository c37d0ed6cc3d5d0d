"""The words for what a subject does outside Kubernetes."""

from lastrites.facts.outside import is_for_a_pod, unanswered
from lastrites.history.conditions import Fact
from lastrites.history.entries import Call
from lastrites.history.history import History
from lastrites.proxy.egress import is_loopback

_MOST = 5


def refusal(history: History, call: Call) -> str:
    if is_for_a_pod(history, call):
        remedy = "Pods are simulated, and answer nothing. A fake can answer for them"
    else:
        remedy = "To serve it from a fake on this machine"
    port = call.about.name.rpartition(":")[2]
    option = f"--open-port {port}" if is_loopback(call.host) else f"--outside {call.host}=PORT"
    return f"lastrites refused a call outside: {call.request}. {remedy}: {option}"


def troubles(history: History) -> list[Fact]:
    """For each server, its last call if that went wrong and no fault was the reason."""
    wrong = [each for each in unanswered(history.entries[:]) if each.fault != "fail"][-_MOST:]
    return [
        Fact(
            refusal(history, each) if each.phase == "refused" else f"the last call there: {each}", each.index
        )
        for each in wrong
    ]
