"""What known bugs look like from outside. Each suite describes its own, in a pictures.toml."""

import json
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import Template

from lastrites import bundle
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item, type_of


@dataclass(frozen=True)
class Picture:
    """It matches a terminating object of its type that shows every sign that is given."""

    title: str
    url: str
    affects: str
    workaround: str
    type: str
    finalizer: str | None = None
    owner_gone: str | None = None  # the owner's type
    labelled_gone: Sequence[str] = ()  # a label, and the type of the missing object that it names
    warning: str | None = None  # part of a warning's message
    condition: Sequence[str] = ()  # a type and a status
    contains: str | None = None  # a type of which a namespace still has an object
    patch: str | None = None  # the workaround as a JSON patch; $index and $uid are the gone owner's

    def matches(self, item: Item, inventory: Inventory) -> bool:
        return (
            item.type == self.type
            and (not self.finalizer or self.finalizer in item.finalizers)
            and (not self.owner_gone or bool(self._gone_owner(item, inventory)))
            and (not self.labelled_gone or self._names_nothing(item, inventory))
            and (not self.warning or any(self.warning in each.message for each in item.warnings))
            and (not self.condition or any(each[:2] == tuple(self.condition) for each in item.conditions))
            and (
                not self.contains or any(each.type == self.contains for each in inventory.contents[item.name])
            )
        )

    def command(self, item: Item, inventory: Inventory, kubectl: Sequence[str]) -> str | None:
        if not self.patch:
            return None
        patch = json.loads(Template(self.patch).substitute(self._gone_owner(item, inventory)))
        where = ["-n", item.namespace] if item.namespace else []
        target = [item.type.lower(), item.name, *where]
        return shlex.join(
            [*kubectl, "patch", *target, "--type=json", "-p", json.dumps(patch, separators=(",", ":"))]
        )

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


@cache
def known_pictures() -> list[Picture]:
    files = sorted(bundle.SUITES.glob("*/pictures.toml"))
    return [Picture(**each) for file in files for each in tomllib.loads(file.read_text("utf-8"))["bug"]]
