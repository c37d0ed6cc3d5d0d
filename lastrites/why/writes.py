"""The writes that a deletion still needs, and how the API server answered them."""

from dataclasses import replace
from typing import NamedTuple

from lastrites.kube.kinds import Json, Kind
from lastrites.why.items import Item


class Write(NamedTuple):
    item: Item
    purpose: str  # such as "the removal of its finalizer"
    operation: str = "UPDATE"  # or DELETE, as admission names them
    metadata: Json | None = None  # the change, as a merge patch
    subresource: str = ""

    @property
    def kind(self) -> Kind:
        """In the version that its controller speaks."""
        return replace(self.item.kind, api_version=self.item.written_as or self.item.kind.api_version)


class Answer(NamedTuple):
    code: int
    message: str = ""
    actor: str = ""  # none for our own dry run
    request: str = ""  # what the actor asked for
    concerns_it: bool = True  # or else another object, with no known tie to it

    @property
    def is_refusal(self) -> bool:
        """A write that was accepted has a message only if admission undid it."""
        return self.code >= 400 or bool(self.message)
