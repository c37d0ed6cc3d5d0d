"""What the simulated kubelet and CSI driver share: a controller's loop, and steps that a fault can catch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from lastrites.history.entries import Call, Key
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import EVENT, Json, Kind
from lastrites.kube.watch import Watch
from lastrites.kube.work_queue import WorkQueue
from lastrites.names import MAIN_CLUSTER
from lastrites.proxy.faults import Fault
from lastrites.proxy.server import INJECTED, Proxy

Address = tuple[Kind, str, str]  # kind, name and namespace


class Simulator(ABC):
    """It writes only in answer to a change, so an idle cluster is silent."""

    actor: str
    steps: tuple[str, ...]  # what a scenario can hold or fail
    follows: tuple[Kind, ...]

    def __init__(self, api: Api, proxy: Proxy) -> None:
        self.api = Api(proxy.connection(self.actor), self.actor)  # so that its writes are recorded
        self._proxy = proxy
        self._objects: dict[Address, Json] = {}
        self._caught: dict[tuple[str, str], Fault] = {}  # by step and UID
        self._queue: WorkQueue[Address] = WorkQueue(f"the simulated {self.actor}", self._reconcile)
        self._watches = [Watch(api, kind, partial(self._on_event, kind)) for kind in self.follows]

    @abstractmethod
    def reconcile(self, kind: Kind, found: Json) -> None: ...

    @abstractmethod
    def waiting_on(self, kind: Kind, changed: Json) -> list[Json]:
        """The other objects whose next step this change may allow."""

    def check(self) -> None:
        self._queue.check()
        for watch in self._watches:
            watch.check()

    def close(self) -> None:
        for watch in self._watches:
            watch.close()
        self._queue.close()
        self.api.close()

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self._objects.get((kind, name, namespace))

    def all(self, kind: Kind) -> list[Json]:
        return [found for address, found in self._objects.copy().items() if address[0] == kind]

    def attempt(
        self, step: str, found: Json, succeed: Callable[[], object], fail: Callable[[], object]
    ) -> None:
        """Take the step, unless the scenario holds or fails it. `fail` may be called again and again."""
        attempt = step, found["metadata"]["uid"]
        fault = self._caught.get(attempt) or self._catch(step, found)
        if fault is None:
            succeed()
            return
        self._caught[attempt] = fault
        if fault.failing:
            fail()
        if fault.lifted:
            del self._caught[attempt]
            self._look_at(found)

    def warn(self, found: Json, reason: str) -> None:
        name, namespace = _name_and_namespace(found)
        uid = found["metadata"]["uid"]
        about = {"apiVersion": found["apiVersion"], "kind": found["kind"], "name": name, "uid": uid}
        event = EVENT.manifest(
            f"{uid}.{reason.lower()}",
            {"namespace": namespace or "default"},
            involvedObject=about | {"namespace": namespace},
            type="Warning",
            reason=reason,
            message=INJECTED,
            source={"component": self.actor},
            lastTimestamp=now(),
        )
        with tolerating(403, 409):  # its namespace is terminating, or this has been said
            self.api.create(event)

    def _catch(self, step: str, found: Json) -> Fault | None:
        (name, namespace), observer = _name_and_namespace(found), self._proxy.observer
        group = found["apiVersion"].rpartition("/")[0]
        call = Call(self.actor, step, Key(MAIN_CLUSTER, group, found["kind"], namespace, name))
        if not observer or not (fault := observer.intercept(call)):
            return None
        call.phase = "failed" if fault.failing else "held"
        observer.record(call)
        fault.when_lifted(lambda: self._look_at(found))
        return fault

    def _look_at(self, found: Json) -> None:
        kind = next(each for each in self.follows if each.name == found["kind"])
        self._queue.add((kind, *_name_and_namespace(found)))

    def _on_event(self, kind: Kind, change: str, found: Json) -> None:
        address = (kind, *_name_and_namespace(found))
        if change == "DELETED":
            self._objects.pop(address, None)
        else:
            self._objects[address] = found
        for each in (found, *self.waiting_on(kind, found)):
            self._look_at(each)

    def _reconcile(self, address: Address) -> None:
        if found := self._objects.get(address):
            with tolerating(404, 409):  # the watch is about to bring what has changed
                self.reconcile(address[0], found)


def _name_and_namespace(found: Json) -> tuple[str, str]:
    """Of a stored object, so that one which is cluster-scoped has no namespace."""
    return found["metadata"]["name"], found["metadata"].get("namespace", "")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_terminating(found: Json) -> bool:
    return "deletionTimestamp" in found["metadata"]
