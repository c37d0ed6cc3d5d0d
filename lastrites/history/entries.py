"""The kinds of thing that a history records."""

from dataclasses import dataclass, field
from typing import NamedTuple

from lastrites.kube.kinds import Json

# Objects that only prove a subject alive. Faults spare them and reports leave them out.
CANARY_PREFIX = "canary-"


class Key(NamedTuple):
    """Names an object. `place` is `cluster`, `seed`, or a fake's own name such as `cloud`."""

    place: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" + ("" if self.place == "cluster" else f" ({self.place})")


@dataclass
class Entry:
    index: int = field(default=-1, init=False)
    seconds: float = field(default=0.0, init=False)


@dataclass
class Step(Entry):
    title: str

    def __str__(self) -> str:
        return f"step: {self.title}"


@dataclass
class Note(Entry):
    """Something that the harness did outside the API, such as stopping a controller."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass
class Log(Entry):
    actor: str
    text: str

    def __str__(self) -> str:
        return f"{self.actor} logged: {self.text}"


@dataclass
class Revision(Entry):
    key: Key
    object: Json
    deleted: bool = False

    @property
    def metadata(self) -> Json:
        found: Json = self.object["metadata"]
        return found

    def __str__(self) -> str:
        if self.deleted:
            return f"{self.key} is gone"
        if self.key.kind == "Event":
            about = self.object.get("involvedObject", {})
            said = f"{self.object.get('reason')}: {self.object.get('message')}"
            return f"event on {about.get('kind')} {about.get('name')}: {said}"
        finalizers = ", ".join(self.metadata.get("finalizers", []))
        state = "is terminating" if "deletionTimestamp" in self.metadata else "exists"
        return f"{self.key} {state}" + (f", with finalizers {finalizers}" if finalizers else "")


@dataclass
class Write(Entry):
    """An API request that changes something, recorded when it has been answered."""

    place: str
    actor: str
    method: str
    verb: str
    api_version: str
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    fields: str = ""  # what a patch touches, such as `metadata.finalizers`, or `apply`
    code: int = 0
    message: str = ""
    resource_version: str = ""
    fault: str = ""  # the fault that the harness injected, if any

    @property
    def may_create(self) -> bool:
        return (self.verb == "create" or self.fields == "apply") and not self.subresource

    @property
    def refused(self) -> bool:
        return self.code >= 400

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.resource, self.name, self.subresource)))
        said = f"{self.actor}: {self.verb} {target} answered {self.code}"
        return said + (f": {self.message}" if self.message else "")


@dataclass
class Call(Entry):
    """A call to a fake, recorded twice: as `arrived` or `held`, then `answered` or `failed`."""

    place: str
    method: str
    about: Key
    phase: str = "arrived"
    detail: str = ""

    def __str__(self) -> str:
        said = f"{self.place}: {self.method} for {self.about} {self.phase}"
        return said + (f" ({self.detail})" if self.detail else "")


def is_canary(entry: Entry) -> bool:
    match entry:
        case Revision():
            return CANARY_PREFIX in entry.key.name
        case Write():
            return CANARY_PREFIX in entry.name
        case Call():
            return CANARY_PREFIX in entry.about.name
    return False
