"""The kinds of thing that a history records."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lastrites.kube.kinds import EVENT, Json
from lastrites.kube.leases import LEASE
from lastrites.names import MAIN_CLUSTER, OUTSIDE, is_scenario_namespace

# What format 1 of the evidence calls an entry's cluster or server.
STORED_CLUSTER = "place"

Effect = Literal["read", "write", "unknown"]


class Key(NamedTuple):
    """An object's identity. One that is outside Kubernetes has its server's name for a cluster."""

    cluster: str
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def from_json(cls, stored: Json) -> "Key":
        return cls(stored[STORED_CLUSTER], *(stored[name] for name in cls._fields[1:]))

    def as_json(self) -> Json:
        return dict(zip((STORED_CLUSTER, *self._fields[1:]), self, strict=True))

    @property
    def of_its_kind(self) -> "Key":
        """What all objects of its kind have in common."""
        return self._replace(namespace="", name="")

    @property
    def is_event(self) -> bool:
        return (self.group, self.kind) == (EVENT.group, EVENT.name)

    @property
    def is_lease(self) -> bool:
        return (self.group, self.kind) == (LEASE.group, LEASE.name)

    def __str__(self) -> str:
        if self.cluster == OUTSIDE:
            return f"{self.name} ({OUTSIDE})"
        elsewhere = self.namespace and not is_scenario_namespace(self.namespace)
        name = f"{self.namespace}/{self.name}" if elsewhere else self.name
        return f"{self.kind} {name}" + ("" if self.cluster == MAIN_CLUSTER else f" ({self.cluster})")


@dataclass
class Entry:
    index: int = field(default=-1, init=False)
    seconds: float = field(default=0.0, init=False)
    canary: bool = field(default=False, init=False)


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

    @property
    def uid(self) -> str:
        return str(self.metadata["uid"])

    def __str__(self) -> str:
        if self.deleted:
            return f"{self.key} is gone"
        if self.key.is_event:
            about = self.object.get("involvedObject", {})
            said = f"{self.object.get('reason')}: {self.object.get('message')}"
            return f"event on {about.get('kind')} {about.get('name')}: {said}"
        finalizers = ", ".join(self.metadata.get("finalizers", []))
        state = "is terminating" if "deletionTimestamp" in self.metadata else "exists"
        return f"{self.key} {state}" + (f", with finalizers {finalizers}" if finalizers else "")


@dataclass
class Write(Entry):
    """An API request that changes something, recorded when it has been answered."""

    cluster: str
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
    kind: str = ""  # from discovery, unless the resource is not served

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def key(self) -> Key:
        return Key(self.cluster, self.group, self.kind or self.resource, self.namespace, self.name)

    @property
    def renews_a_lease(self) -> bool:
        """That goes on for ever, so it does not tell what a subject is doing."""
        return (self.group, self.resource) == (LEASE.group, LEASE.plural) and self.verb in ("update", "patch")

    @property
    def may_create(self) -> bool:
        return (self.verb in ("create", "update") or self.fields == "apply") and not self.subresource

    @property
    def refused(self) -> bool:
        return self.code >= 400

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.resource, self.name, self.subresource)))
        said = f"{self.actor}: {self.verb} {target} answered {self.code}"
        return said + (f": {self.message}" if self.message else "")


@dataclass
class Call(Entry):
    """A call to a fake, recorded twice: as `arrived` or `held`, then `answered` or `failed`.

    Every fake of the user's has OUTSIDE for its server, and its calls are about its host and port.
    Where there is no fake for those, a call is recorded once, as `refused`.
    """

    server: str
    method: str
    about: Key
    phase: str = "arrived"
    detail: str = ""  # an HTTP request's path, and then how the call ended
    effect: Effect = "unknown"
    code: int = 0
    fault: str = ""  # the fault that the harness injected, if any
    names_an_object: bool = False  # of the scenario's. Only a refused request is searched for one

    @property
    def host(self) -> str:
        return self.about.name.rpartition(":")[0]

    @property
    def port(self) -> str:
        return self.about.name.rpartition(":")[2]

    @property
    def path(self) -> str:
        return self.detail.partition(" ")[0] if self.detail.startswith("/") else ""

    @property
    def request(self) -> str:
        return f"{self.method} {self.about.name}{self.path}"

    @property
    def may_write(self) -> bool:
        return self.effect != "read"

    def __str__(self) -> str:
        if self.server == OUTSIDE:
            ending = self.detail.removeprefix(self.path).strip()
            return f"{self.request} {self.phase}" + (f": {ending}" if ending else "")
        said = f"{self.server}: {self.method} for {self.about} {self.phase}"
        return said + (f" ({self.detail})" if self.detail else "")
