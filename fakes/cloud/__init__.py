"""A cloud with load balancers. The Go shim in provider/ forwards the manager's calls to it."""

import secrets
from collections.abc import Callable

from aiohttp import web

from lastrites import Condition, Object
from lastrites.history.entries import Call, Entry, Key, Revision
from lastrites.history.traps import Action, Trap
from lastrites.host.keys import new_token
from lastrites.host.server import Server, bearer_token
from lastrites.kube.kinds import Json
from lastrites.scenario.conditions import occurred
from lastrites.scenario.faults import Fault
from lastrites.scenario.stage import Stage
from lastrites.scenario.tracked import Tracked

PLACE = "cloud"
_FAILURE = "the cloud failed this call, as the scenario asked"


class Cloud:
    """Its balancers are recorded in the history like any object, each owned by its Service."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.gives_hostnames = False  # with ports and no IP, as some clouds do
        self._balancers: dict[Key, Json] = {}
        self._methods: dict[str, Callable[[Json, list[str]], Json]] = {
            "GetLoadBalancer": self._get,
            "EnsureLoadBalancer": self._ensure,
            "UpdateLoadBalancer": self._update,
            "EnsureLoadBalancerDeleted": self._delete,
        }
        self._token = new_token()
        self.server = Server("the fake cloud", self._handle)

    @property
    def environment(self) -> dict[str, str]:
        """How the shim finds us."""
        return {"LASTRITES_CLOUD_URL": self.server.url, "LASTRITES_CLOUD_TOKEN": self._token}

    def hold(self, method: str, service: Object) -> Fault:
        """Keep the next such call waiting, until the fault is released or failed."""
        return self._fault("hold", method, service)

    def fail(self, method: str, service: Object) -> Fault:
        """Fail the next such call."""
        return self._fault("fail", method, service)

    def called(self, method: str, service: Object, *, since: int = 0, answered: bool = False) -> Condition:
        matches = self._calls(method, service)
        phases = ("answered", "failed") if answered else ("arrived", "held")
        return occurred(
            self._stage.history,
            f"{method} was {'answered' if answered else 'called'} for {service}",
            lambda entry: isinstance(entry, Call) and matches(entry) and entry.phase in phases,
            since=since,
        )

    def balancer(self, service: Object) -> Tracked:
        return Tracked(self._stage.history, _key(service.latest))

    def _fault(self, action: Action, method: str, service: Object) -> Fault:
        return Fault(
            self._stage, f"{action} {method} for {service}", Trap(action, self._calls(method, service))
        )

    def _calls(self, method: str, service: Object) -> Callable[[Entry], bool]:
        if method not in self._methods:
            raise ValueError(f"the cloud has no {method}, only {', '.join(self._methods)}")
        return lambda entry: isinstance(entry, Call) and (entry.method, entry.about) == (method, service.key)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if not secrets.compare_digest(bearer_token(request).encode(errors="replace"), self._token.encode()):
            raise web.HTTPUnauthorized
        method = request.path.lstrip("/")
        if method not in self._methods:
            raise web.HTTPNotFound
        asked = await request.json()
        service, nodes = asked["service"], asked["nodes"]
        about = Key("cluster", "Service", service["metadata"]["name"])
        call = Call(PLACE, method, about)
        trap = self._stage.traps.catch(call)
        call.phase = "held" if trap and trap.action == "hold" else "arrived"
        self._stage.history.record(call)
        goes_on = not trap or await trap.lets_through()
        reply = self._methods[method](service, nodes) if goes_on else {"error": _FAILURE}
        self._stage.history.record(
            Call(PLACE, method, about, "failed" if "error" in reply else "answered", reply.get("error", ""))
        )
        return web.json_response(reply)

    def _get(self, service: Json, nodes: list[str]) -> Json:
        balancer = self._balancers.get(_key(service))
        return {"exists": True, "status": balancer["status"]} if balancer else {"exists": False}

    def _ensure(self, service: Json, nodes: list[str]) -> Json:
        balancer = self._balancers.get(_key(service)) or self._new_balancer(service)
        status = balancer["status"]
        if self.gives_hostnames:
            ports = [
                {"port": each["port"], "protocol": each["protocol"]} for each in service["spec"]["ports"]
            ]
            status = {"ingress": [{"hostname": f"{_key(service).name}.cloud.invalid", "ports": ports}]}
        self._store(_key(service), balancer | {"backends": sorted(nodes), "status": status})
        return {"status": status}

    def _update(self, service: Json, nodes: list[str]) -> Json:
        if _key(service) not in self._balancers:
            return {"error": "no such load balancer"}
        self._store(_key(service), self._balancers[_key(service)] | {"backends": sorted(nodes)})
        return {}

    def _delete(self, service: Json, nodes: list[str]) -> Json:
        if balancer := self._balancers.pop(_key(service), None):
            self._stage.history.record(Revision(_key(service), balancer, deleted=True))
        return {}

    def _new_balancer(self, service: Json) -> Json:
        owner = {"kind": "Service", "name": service["metadata"]["name"], "uid": service["metadata"]["uid"]}
        return {
            "kind": "LoadBalancer",
            "metadata": {"name": _key(service).name, "uid": secrets.token_hex(8), "ownerReferences": [owner]},
            "status": {"ingress": [{"ip": f"198.18.{secrets.randbelow(256)}.{secrets.randbelow(254) + 1}"}]},
        }

    def _store(self, key: Key, balancer: Json) -> None:
        if self._balancers.get(key) != balancer:
            self._balancers[key] = balancer
            self._stage.history.record(Revision(key, balancer))


def _key(service: Json) -> Key:
    # Real clouds name a balancer after the Service's UID, so a re-created Service gets a new one.
    return Key(PLACE, "LoadBalancer", f"{service['metadata']['name']}-{service['metadata']['uid'][:5]}")
