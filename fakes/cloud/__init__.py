"""A cloud with load balancers, instances and routes. The Go shim in provider/ forwards calls to it."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from aiohttp import web

from fakes.cloud.balancers import Balancers
from fakes.cloud.instances import Instances
from fakes.cloud.records import CLOUD
from fakes.cloud.routes import Routes
from lastrites import Condition, Object
from lastrites.errors import LastritesError
from lastrites.history.conditions import occurred
from lastrites.history.entries import Call, Entry, Key
from lastrites.history.tracked import Tracked
from lastrites.host.keys import new_token
from lastrites.host.server import Server, bearer_token
from lastrites.kube.kinds import Json
from lastrites.names import MAIN_CLUSTER
from lastrites.proxy.faults import Action, Fault
from lastrites.proxy.outside.passage import INJECTED, Passage
from lastrites.scenario.run import ScenarioRun

_ROUTE_TABLE = Key(CLOUD, "", "RouteTable", "", "main")


class _Method(NamedTuple):
    caller: str  # the manager's controller
    about: str | None  # the kind of object
    answer: Callable[[Json], Json]


class Cloud:
    def __init__(self, run: ScenarioRun) -> None:
        self._run = run
        self.gives_hostnames = False  # with ports and no IP, as some clouds do
        self.callers = {"service"}  # the manager's controllers that are running
        balancers = self._balancers = Balancers(run.history)
        self.instances, self.routes = Instances(run.history), Routes(run.history)
        self._methods = {
            "GetLoadBalancer": _Method("service", "Service", balancers.get),
            "EnsureLoadBalancer": _Method(
                "service", "Service", lambda asked: balancers.ensure(asked, by_hostname=self.gives_hostnames)
            ),
            "UpdateLoadBalancer": _Method("service", "Service", balancers.update),
            "EnsureLoadBalancerDeleted": _Method("service", "Service", balancers.delete),
            "InstanceMetadata": _Method("node", "Node", self.instances.metadata),
            "InstanceExists": _Method("node-lifecycle", "Node", self.instances.exists),
            "InstanceShutdown": _Method("node-lifecycle", "Node", self.instances.is_shut_down),
            "ListRoutes": _Method("route", None, self.routes.all),
            "CreateRoute": _Method("route", "Node", self.routes.create),
            "DeleteRoute": _Method("route", "Node", self.routes.delete),
        }
        self._token = new_token()
        self.server = Server("the fake cloud", self._handle)

    @property
    def environment(self) -> dict[str, str]:
        """How the shim finds us."""
        return {"LASTRITES_CLOUD_URL": self.server.url, "LASTRITES_CLOUD_TOKEN": self._token}

    def hold(self, method: str, service: Object | None = None) -> Fault:
        """Keep the next such call for this Service or Node waiting, until the fault is released or failed."""
        return self._fault("hold", method, service)

    def fail(self, method: str, service: Object | None = None) -> Fault:
        """Fail the next such call."""
        return self._fault("fail", method, service)

    def called(
        self, method: str, service: Object | None = None, *, since: int = 0, answered: bool = False
    ) -> Condition:
        matches = self._calls(method, service)
        phases = ("answered", "failed") if answered else ("arrived", "held")
        return occurred(
            self._run.history,
            f"{method} was {'answered' if answered else 'called'} for {service or _ROUTE_TABLE}",
            lambda entry: isinstance(entry, Call) and matches(entry) and entry.phase in phases,
            since=since,
        )

    def balancer(self, service: Object) -> Tracked:
        return self._balancers.of(service.latest)

    def require(self, controller: str, why: str) -> None:
        """What a controller that never started has left undone says nothing about it."""
        if controller not in self.callers:
            raise LastritesError(
                f"{why}, but the {controller} controller is not running: "
                f'begin with provider.start_controllers("{controller}")'
            )

    def _fault(self, action: Action, method: str, about: Object | None) -> Fault:
        matches = self._calls(method, about)
        return self._run.faults.inject(f"{action} {method} for {about or _ROUTE_TABLE}", action, matches)

    def _calls(self, method: str, about: Object | None) -> Callable[[Entry], bool]:
        if method not in self._methods:
            raise ValueError(f"the cloud has no {method}, only {', '.join(self._methods)}")
        caller, kind, _ = self._methods[method]
        if kind != (about.kind.name if about else None):
            raise ValueError(
                f"{method} is called for {f'a {kind}' if kind else 'no object'}, not for {about}"
            )
        self.require(caller, f"the scenario awaits {method}")
        key = about.key if about else _ROUTE_TABLE
        return lambda entry: isinstance(entry, Call) and (entry.method, entry.about) == (method, key)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if not secrets.compare_digest(bearer_token(request).encode(errors="replace"), self._token.encode()):
            raise web.HTTPUnauthorized
        method = request.path.lstrip("/")
        if method not in self._methods:
            raise web.HTTPNotFound
        asked = await request.json()
        passage = Passage(Call(CLOUD, method, _about(asked)), self._run.history, self._run.faults)
        if not await passage.goes_on():
            return web.json_response({"error": INJECTED})
        reply = self._methods[method].answer(asked)
        if "error" in reply:
            passage.fail(reply["error"])
        elif not await passage.replies():
            reply = {"error": INJECTED}
        return web.json_response(reply)


def _about(asked: Json) -> Key:
    match asked:
        case {"service": {"metadata": {"namespace": namespace, "name": name}}}:
            return Key(MAIN_CLUSTER, "", "Service", namespace, name)
        case {"node": {"metadata": {"name": name}}} | {"route": {"TargetNode": name}}:
            return Key(MAIN_CLUSTER, "", "Node", "", name)
    return _ROUTE_TABLE
