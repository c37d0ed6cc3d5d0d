"""What the calls of a subject say about its work outside Kubernetes."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lastrites.facts.objects import version
from lastrites.history.entries import Call, Entry, Revision, Write
from lastrites.history.history import History
from lastrites.kube.kinds import POD, SERVICE, dig
from lastrites.names import IN_EVERY_NAMESPACE, OUTSIDE, SCENARIO

_SHORTEST_VALUE = 6
_OWN = ("127.0.0.1", "::1")
_WATCH_LAG = 0.25  # by so much a subject may act on a revision before the history has it
# What keeps nothing for its caller: the collectors of OpenTelemetry, Zipkin, Jaeger and Datadog, and the
# link-local services at which a cloud's machines ask for their credentials.
_KEEPS_NOTHING = re.compile(
    r".*:(?:4317|4318|9411|14250|14268|8126)(?:/.*)?|.*/v1/(?:traces|metrics|logs)|169\.254\..*"
)


def calls(entries: Iterable[Entry]) -> Iterator[Call]:
    return (each for each in entries if isinstance(each, Call) and each.server == OUTSIDE)


def writes(entries: Iterable[Entry]) -> list[Call]:
    """The calls that a fake has answered, and that may have changed something there."""
    return [each for each in calls(entries) if each.phase == "answered" and each.may_write]


def unanswered(entries: Iterable[Entry]) -> list[Call]:
    """For each server whose last call went wrong, that call. The latest comes last."""
    last = {each.about: each for each in calls(entries) if each.phase not in ("arrived", "held")}
    wrong = (each for each in last.values() if each.phase != "answered" or each.code >= 400)
    return sorted(wrong, key=lambda each: each.index)


def refused_work(history: History, since: int, settings: str = "") -> list[Call]:
    """The refused calls that would have made or changed something for a sample, the first of which came then.

    Telemetry is left out: it begins by itself, or is a POST that names no object. So is a port of the Pod's
    own that its `settings` do not name, as that would be closed in any cluster.
    """
    refused = [each for each in calls(history.entries[:]) if each.phase == "refused" and each.may_write]
    habitual = {each.about for each in refused if each.index < since}
    ours, numbers = _addresses(history, history.latest()), set(re.findall(r"\b\d+\b", settings))
    return [
        each
        for each in refused
        if (each.names_an_object or (each.about not in habitual and each.method != "POST"))
        and not _KEEPS_NOTHING.fullmatch(each.about.name + each.path)
        and not _is_among(each, ours)
        and not (each.host in _OWN and each.port not in numbers)
    ]


def for_pods(history: History, made: Iterable[Call], *, live: bool = False) -> list[Call]:
    """The calls to one that the scenario has had, or to a Service of those. What it holds goes with it."""
    addresses = _addresses(history, (each for each in history.latest() if not (live and each.deleted)))
    return [each for each in made if _is_among(each, addresses)]


def names_an_object(history: History, text: str) -> bool:
    """By the name, the UID or a value in the spec of one that the scenario has created."""
    entries = history.entries[:]
    made = {each.key for each in entries if isinstance(each, Write) and each.actor == SCENARIO}
    objects = (each for key in made for each in history.revisions(key)[-1:])
    return any(
        len(word) >= _SHORTEST_VALUE and word in text
        for each in objects
        if (each.key.kind, each.key.name) not in IN_EVERY_NAMESPACE
        for word in (each.key.name, each.uid, *_strings(each.object.get("spec")))
    )


def late_request(history: History, deletion: Revision, released: Revision) -> Call | None:
    """The first call that looks like a sample's clean-up, of those after it had lost its finalizer.

    A service may list a thing for a while after it has accepted the delete, so being listed is not enough.
    """
    release = _moment_of(history, released)
    before = writes(history.entries[:release])
    has_asked = any(each.seconds >= deletion.seconds - _WATCH_LAG for each in before)
    repeats = {each.request for each in before if each.effect == "write" and has_asked}
    later = (each for each in calls(history.entries[release:]) if each.phase == "arrived" and each.may_write)
    return next((each for each in later if each.request not in repeats), None)


def _moment_of(history: History, released: Revision) -> int:
    """A write is recorded before its writer goes on, which the revision that it makes need not be."""
    revisions = history.revisions(released.key)
    held = max((each for each in revisions if each.index < released.index), key=version)
    made = (
        each.index
        for each in history.entries[held.index :]
        if isinstance(each, Write) and each.key == released.key and each.resource_version
        if version(held) <= int(each.resource_version) <= version(released)
    )
    return min(released.index, max(made, default=released.index))


def _addresses(history: History, objects: Iterable[Revision]) -> set[str]:
    found = set()
    for each in objects:
        if (each.key.group, each.key.kind) == (SERVICE.group, SERVICE.name) and dig(
            each.object, "spec", "selector"
        ):
            name = f"{each.key.name}.{each.key.namespace}"
            found |= {name, each.key.name, dig(each.object, "spec", "clusterIP")}
        elif (each.key.group, each.key.kind) == (POD.group, POD.name):
            for address in {dig(it.object, "status", "podIP") for it in history.revisions(each.key)} - {None}:
                found |= {address, f"{address.replace('.', '-')}.{each.key.namespace}"}
    return found


def _is_among(call: Call, addresses: set[str]) -> bool:
    """A Pod's name may stand before that of its Service."""
    host = re.sub(r"\.(?:svc|pod)(?:\.cluster\.local)?$", "", call.host)
    return host in addresses or host.partition(".")[2] in addresses


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
    elif isinstance(value, str):
        yield value
