"""What the namespace controller reports, and the APIServices that keep it from finishing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from lastrites.facts.certainty import Certainty
from lastrites.facts.status import conditions
from lastrites.kube.kinds import API_SERVICE, Json, dig
from lastrites.why.causes.services import Services
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.reasons import Reason, Step, address

_FAILURES = ("DiscoveryFailure", "ParsingFailure", "ContentFailure")
_UNDISCOVERED = re.compile(r"(?:: |, )([a-z0-9.-]+)/(v\w+): ")
_ONLY_LEFTOVERS = re.compile(
    r"[^:]*: (?:(?:, )?unexpected items still remain in namespace: \S+ for gvr: \S+ Resource=[\w-]+)+"
)
_KEEP = Step("Do not finalize the namespace by hand: what it holds would stay in storage, out of sight.")


class Namespaces:
    def __init__(self, inventory: Inventory, lookups: Lookups, services: Services) -> None:
        self._inventory, self._lookups, self._services = inventory, lookups, services

    def of(self, item: Item, *, waits: bool) -> Iterator[Reason]:
        """`waits` says that terminating content was seen."""
        said = {each.type: each.message for each in item.conditions if each.status == "True"}
        undiscovered = _UNDISCOVERED.findall(said.get("NamespaceDeletionDiscoveryFailure", ""))
        names = [f"{version}.{group}" for group, version in undiscovered]
        for each, message in self._unavailable:
            certainty = Certainty.OBSERVED if each["metadata"]["name"] in names else Certainty.LIKELY
            yield self._api_service(each, message, certainty)
        look = [
            Step("See why that API group does not answer.", ("get", *address("apiservice", name)))
            for name in names
        ]
        remaining = re.findall(r"([\w.-]+?)\.? has \d+ resource", said.get("NamespaceContentRemaining", ""))
        hidden = [each for each in remaining if each in self._inventory.unseen]
        for type, message in said.items():
            text = f"the namespace controller reports: {message}"
            if type.endswith(_FAILURES) and not _ONLY_LEFTOVERS.fullmatch(message):
                steps = look if "Discovery" in type else [Step("Mend what the report names.")]
                yield Reason(
                    "namespace", text, steps=(*([] if self._unavailable else steps), _KEEP), quote=message
                )
            elif type.endswith("Remaining") and (hidden or not waits):
                ask = Step("Have someone who may read the namespace's content run this command too.")
                certainty = Certainty.OBSERVED if hidden else Certainty.UNKNOWN
                yield Reason("namespace", text, certainty, (ask, _KEEP) if hidden else (_KEEP,))

    def unfinished(self, item: Item) -> Reason:
        left = "emptied it" if self._inventory.contents[item.name] else "finished with it"
        return Reason("namespace", f"the namespace controller has not {left}", Certainty.UNKNOWN, (_KEEP,))

    @cached_property
    def _unavailable(self) -> list[tuple[Json, str]]:
        """APIServices, each with what it says of itself."""
        with suppress(Unseen):
            states = ((each, conditions(each).get("Available")) for each in self._lookups.all(API_SERVICE))
            return [(each, state.message) for each, state in states if state and state.status == "False"]
        return []

    def _api_service(self, found: Json, said: str, certainty: Certainty) -> Reason:
        name, service = found["metadata"]["name"], dig(found, "spec", "service") or {}
        trouble, target = self._services.trouble(service), address("apiservice", name)
        state = (
            trouble.text
            if trouble
            else f"its Service is {service.get('namespace')}/{service.get('name')}: {said}"
        )
        steps = (
            trouble.repair if trouble else Step("Mend the server behind it.", ("describe", *target)),
            Step(
                "Or, if that server is gone for good, delete the APIService.", ("delete", *target), safe=False
            ),
        )
        text = f"APIService/{name} is unavailable, so no namespace can finish: {state}"
        return Reason("api-service", text, certainty, steps, source=name)
