"""The words for what a subject does outside Kubernetes."""

import re
import shlex

from lastrites.facts.outside import for_pods, unanswered
from lastrites.history.conditions import Fact
from lastrites.history.entries import Call
from lastrites.history.history import History
from lastrites.proxy.egress import is_loopback

_MOST = 5


def refusal(history: History, call: Call) -> str:
    if for_pods(history, [call]):
        # Each Pod has another address, and each sample another name.
        network = re.fullmatch(r"(\d+\.\d+)\.\d+\.\d+", call.host)
        host = f"{network[1]}.*" if network else "*.svc"
        return (
            f"lastrites refused its calls to {host}:{call.port}, as Pods are simulated and answer nothing. "
            f"A fake can answer for them: --outside {shlex.quote(f'{host}=PORT')}"
        )
    option = f"--open-port {call.port}" if is_loopback(call.host) else f"--outside {call.host}=PORT"
    remedy = f"To serve it from a fake on this machine: {option}"
    return f"lastrites refused a call outside: {call.request}. {remedy}"


def troubles(history: History, since: int) -> list[Fact]:
    """For each server, its last call if that went wrong and no fault was the reason."""
    wrong = (each for each in unanswered(history.entries[since:]) if each.fault != "fail")
    said = {
        refusal(history, each) if each.phase == "refused" else f"the last call there: {each}": each.index
        for each in wrong
    }
    return [Fact(*each) for each in said.items()][-_MOST:]
