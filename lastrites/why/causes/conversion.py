"""Conversion webhooks, without which a kind cannot be read or written in some of its versions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from lastrites.facts.certainty import Certainty
from lastrites.kube.kinds import CRD, Json, dig
from lastrites.why.causes.services import Services
from lastrites.why.inventory import Inventory
from lastrites.why.items import type_of
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.reasons import Reason, Step, address, json_patch
from lastrites.why.writes import Write

_NAMED = re.compile(r"conversion webhook for ([\w.-]+)/\w+, Kind=(\w+)")
_COLLECTOR_CARRIES_ON = (1, 32)


class Conversion:
    def __init__(self, inventory: Inventory, lookups: Lookups, services: Services) -> None:
        self._inventory, self._lookups, self._services = inventory, lookups, services

    def before(self, write: Write) -> Iterator[Reason]:
        item = write.item
        if failure := self._inventory.unconvertible.get(item.resource):
            # Its controller may speak the version in which it could still be read.
            certainty = Certainty.LIKELY if item.written_as == item.kind.api_version else Certainty.OBSERVED
            yield from (replace(each, certainty=certainty) for each in self.named_in(failure))
        elif not item.is_built_in and (crd := self._crd(item.resource)) and self._is_down(crd):
            # It could be read, so only a client that speaks another version is stopped.
            stored = next(each["name"] for each in crd["spec"]["versions"] if each["storage"])
            if write.kind.api_version.rpartition("/")[2] != stored:
                yield self._reason(crd, Certainty.OBSERVED)

    def named_in(self, message: str) -> Iterator[Reason]:
        for group, name in dict.fromkeys(_NAMED.findall(message)):
            kind = self._inventory.kinds.get(type_of(group, name))
            if kind and (crd := self._crd(type_of(group, kind.plural))):
                yield self._reason(crd, Certainty.OBSERVED, message)

    @cached_property
    def stopping_the_collector(self) -> list[Reason]:
        """An older garbage collector does nothing at all until it can list every kind."""
        with suppress(Unseen):
            if self._lookups.version() < _COLLECTOR_CARRIES_ON:
                broken = (
                    crd
                    for crd in self._lookups.all(CRD)
                    if len(crd["spec"]["versions"]) > 1 and self._is_down(crd)
                )
                return [self._reason(crd, Certainty.GUESS) for crd in broken]
        return []

    def _crd(self, name: str) -> Json | None:
        with suppress(Unseen):
            crd = self._lookups.get(CRD, name)
            return crd if dig(crd, "spec", "conversion", "strategy") == "Webhook" else None
        return None

    def _is_down(self, crd: Json) -> bool:
        return bool(self._services.trouble(_service(crd)))

    def _reason(self, crd: Json, certainty: Certainty, failure: str = "") -> Reason:
        name, trouble = crd["metadata"]["name"], self._services.trouble(_service(crd))
        off = [{"op": "replace", "path": "/spec/conversion", "value": {"strategy": "None"}}]
        steps = (
            trouble.repair if trouble else Step("Mend the server that the CRD names for conversion."),
            Step(
                "Or turn conversion off, if every object of the kind is to go or its versions have the same "
                "fields. Otherwise that loses data.",
                json_patch(address("crd", name), off),
                safe=False,
            ),
        )
        text = f"the conversion webhook of {CRD.name}/{name} fails: {trouble.text if trouble else failure}"
        return Reason("conversion", text, certainty, steps, source=name)


def _service(crd: Json) -> Json | None:
    found: Json | None = dig(crd, "spec", "conversion", "webhook", "clientConfig", "service")
    return found
