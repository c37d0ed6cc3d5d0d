"""What known bugs look like from outside. Each suite describes its own, in a signatures.toml."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import Template

from lastrites import bundle
from lastrites.facts.certainty import Certainty
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item, type_of
from lastrites.why.reasons import Reason, Step, address_of, json_patch


@dataclass(frozen=True)
class Signature:
    """It matches a terminating object that shows every sign that is given."""

    title: str
    url: str
    affects: str
    workaround: str
    type: str | None = None
    finalizer: str | None = None
    owner_gone: str | None = None  # the owner's type
    labelled_gone: Sequence[str] = ()  # a label, and the type of the missing object that it names
    namespace_gone: bool = False
    warning: str | None = None  # part of a warning's message
    condition: Sequence[str] = ()  # a type and a status
    contains: str | None = None  # a type of which a namespace still has an object
    like_a_refusal: bool = False  # a webhook or a policy that refuses a write leaves the same signs
    patch: str | None = None  # the workaround as a JSON patch; $index and $uid are the gone owner's

    @property
    def is_cause(self) -> bool:
        """The others explain a misleading sign, while something else holds the object."""
        return bool(self.owner_gone or self.labelled_gone or self.namespace_gone)

    @property
    def reason(self) -> Reason:
        step = Step("Compare your version with the known bug's, and apply its workaround.")
        return Reason("known-bug", f"a known bug: {self.title}", Certainty.LIKELY, (step,))

    def _shows_in(self, item: Item, inventory: Inventory) -> bool:
        return (
            (not self.namespace_gone or item.namespace in inventory.gone_namespaces)
            and (not self.finalizer or self.finalizer in item.finalizers)
            and (not self.owner_gone or bool(self._gone_owner(item, inventory)))
            and (not self.labelled_gone or self._names_nothing(item, inventory))
            and (not self.warning or any(self.warning in each.message for each in item.warnings))
            and (not self.condition or any(each[:2] == tuple(self.condition) for each in item.conditions))
            and (
                not self.contains or any(each.type == self.contains for each in inventory.contents[item.name])
            )
        )

    def command(self, item: Item, inventory: Inventory, options: tuple[str, ...]) -> str | None:
        if not self.patch:
            return None
        patch = json.loads(Template(self.patch).substitute(self._gone_owner(item, inventory)))
        return Step(self.workaround, json_patch(address_of(item), patch)).command(item, options)

    def _gone_owner(self, item: Item, inventory: Inventory) -> dict[str, str]:
        for index, owner in enumerate(item.owners):
            if (
                type_of(owner.group, owner.kind) == self.owner_gone
                and inventory.state_of(owner, item) == "gone"
            ):
                return {"index": str(index), "uid": json.dumps(owner.uid)}
        return {}

    def _names_nothing(self, item: Item, inventory: Inventory) -> bool:
        label, type = self.labelled_gone
        name = item.labels.get(label, "")
        return bool(name) and type in inventory.complete and not inventory.named(type, item.namespace, name)


def known_bugs(item: Item, inventory: Inventory) -> list[Signature]:
    return [each for each in _for_type(item.type) if each._shows_in(item, inventory)]


@cache
def _for_type(type: str) -> list[Signature]:
    return [each for each in _all() if each.type in (None, type)]


@cache
def _all() -> list[Signature]:
    files = sorted(bundle.SUITES.glob("*/signatures.toml"))
    return [Signature(**each) for file in files for each in tomllib.loads(file.read_text("utf-8"))["bug"]]
