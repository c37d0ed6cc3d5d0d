"""Whether the Service behind a webhook or an APIService can answer."""

from contextlib import suppress
from typing import NamedTuple

from lastrites.kube.kinds import ENDPOINTS, SERVICE, Json, Kind, dig
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.reasons import Step, address

_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")


class Trouble(NamedTuple):
    text: str
    repair: Step


class Services:
    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._known: dict[tuple[str, str, int], Trouble | None] = {}

    def trouble(self, reference: Json | None) -> Trouble | None:
        """None if all looks well, or nothing can be told."""
        if not reference:
            return None
        key = (reference["namespace"], reference["name"], reference.get("port") or 443)
        if key not in self._known:
            self._known[key] = None
            with suppress(Unseen):
                self._known[key] = self._examine(*key)
        return self._known[key]

    def _examine(self, namespace: str, name: str, port: int) -> Trouble | None:
        service, its = self._lookups.get(SERVICE, name, namespace), f"its Service {namespace}/{name}"
        if service is None:
            return Trouble(
                f"{its} does not exist",
                Step(f"If it is still wanted, reinstall what served {namespace}/{name}."),
            )
        spec, look = service["spec"], ("describe", *address("service", name, namespace))
        if spec.get("type") == "ExternalName":
            return None
        if port not in [each["port"] for each in spec.get("ports") or []]:
            return Trouble(f"{its} has no port {port}", Step("Give the Service that port.", look))
        if self._has_endpoint(namespace, name):
            return None
        if selector := ",".join(map("=".join, (spec.get("selector") or {}).items())):
            look = ("get", "pods", "-n", namespace, f"--selector={selector}")
        return Trouble(f"{its} has no ready endpoint", Step("Bring the Service's Pods back.", look))

    def _has_endpoint(self, namespace: str, name: str) -> bool:
        slices = self._lookups.all(_SLICE, namespace, labelSelector=f"kubernetes.io/service-name={name}")
        if endpoints := [endpoint for each in slices for endpoint in each.get("endpoints") or []]:
            return any(dig(each, "conditions", "ready") is not False for each in endpoints)
        subsets = dig(self._lookups.get(ENDPOINTS, name, namespace), "subsets")
        return any(each.get("addresses") for each in subsets or [])
