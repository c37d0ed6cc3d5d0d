"""What a diagnosis may ask beyond its inventory: about webhooks, Services, Nodes and controllers."""

from collections.abc import Iterator
from datetime import UTC, datetime

from lastrites.kube.kinds import Json, Kind


class Unseen(Exception):
    """It could not be read, so nothing follows from its absence."""


class Lookups:
    """These see nothing."""

    #: The cluster itself is asked, so its controllers can be looked for.
    is_live = False

    def __init__(self, now: datetime | None = None) -> None:
        self.now = now or datetime.now(UTC)

    def get(self, kind: Kind, name: str, namespace: str = "", *, whole: bool = True) -> Json | None:
        raise Unseen

    def all(self, kind: Kind, namespace: str = "", *, whole: bool = True, **query: str) -> Iterator[Json]:
        raise Unseen

    def version(self) -> tuple[int, ...]:
        raise Unseen
