"""Servers that a subject registers at run time: webhooks, conversions and aggregated APIs.

Those of its manifests are led to this machine, and see only our objects. In a cluster that we did not
start, any other would lead nowhere, and stand in everyone's way or be skipped in silence.
"""

from collections.abc import Callable

from yarl import URL

from lastrites.kube.kinds import API_SERVICE, CRD, WEBHOOK_CONFIGURATIONS, Json, dig
from lastrites.proxy.bodies import read
from lastrites.proxy.fence import UNROUTED, AnyAnswer, Attempt, Fenced
from lastrites.proxy.requests import Request

CONFINEMENT = "lastrites-only"  # the match condition that keeps a webhook to our objects
_RESOURCES = {each.plural: each for each in (*WEBHOOK_CONFIGURATIONS, API_SERVICE, CRD)}


def vet(
    attempt: Attempt,
    request: Request,
    found: Json | None,
    send: Callable[[Attempt], AnyAnswer],
    disposable: bool,
) -> AnyAnswer | None:
    """Raises Fenced, or returns the API server's refusal of a dry run, or None if all is well."""
    kind = _RESOURCES.get(request.resource)
    if not kind or request.api_version != kind.api_version or request.verb == "delete" or request.subresource:
        return None
    trial = send(attempt.on_trial())
    if trial.status >= 300:
        return trial
    result = read(trial.data)
    if new := _servers(result).keys() - _servers(found or {}).keys():
        problem = f"calls {min(new)}"
    elif not disposable and not all(_servers(result).values()):
        problem = "would be sent other people's objects"
    else:
        return None
    raise Fenced(
        f"{UNROUTED}: the {kind.name} {dig(result, 'metadata', 'name')} {problem}. "
        "Put it into the manifests, or use the embedded back end"
    )


def _servers(found: Json) -> dict[str, bool]:
    """Each server that the object names, and whether it is kept from other people's objects."""
    servers: dict[str, bool] = {}
    for webhook in found.get("webhooks") or []:
        server = _address(webhook["clientConfig"])
        is_confined = any(each["name"] == CONFINEMENT for each in webhook.get("matchConditions") or [])
        servers[server] = servers.get(server, True) and is_confined
    if client := dig(found, "spec", "conversion", "webhook", "clientConfig"):
        servers[_address(client)] = True
    if dig(found, "spec", "service"):
        servers[_address(found["spec"])] = True
    return servers


def _address(client: Json) -> str:
    if service := client.get("service"):
        return f"port {service.get('port')} of the Service {service['namespace']}/{service['name']}"
    return str(URL(client["url"]).origin())
