"""What stands between the proxy and a cluster that is not ours alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from yarl import URL

# Each begins a refusal's message, which goes on to name the object and the remedy.
FENCED = "lastrites lets a run change only what it made"
UNROUTED = "lastrites cannot lead this cluster's API server to a server that is registered at run time"


class Fenced(Exception):
    """The write was not sent."""


@dataclass(frozen=True)
class Attempt:
    """A request that may change something, as it is to be sent."""

    method: str
    url: str
    body: bytes
    content_type: str
    agent: str
    accept: str = ""  # instead of what the caller asked for

    @property
    def manager(self) -> str:
        """Its name in `managedFields`."""
        return URL(self.url, encoded=True).query.get("fieldManager") or self.agent.partition("/")[0]

    def asking(self, **query: str) -> "Attempt":
        return replace(self, url=str(URL(self.url, encoded=True).update_query(query)))

    def on_trial(self) -> "Attempt":
        """A dry run, whose answer shows in JSON what the write would leave, whatever its own form."""
        return replace(self.asking(dryRun="All"), accept="application/json")


class Answer(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def data(self) -> bytes: ...


AnyAnswer = TypeVar("AnyAnswer", bound=Answer)


class Fence(Protocol):
    def carry(self, attempt: Attempt, send: Callable[[Attempt], AnyAnswer]) -> AnyAnswer:
        """Send it, with whatever preconditions make that safe, or raise Fenced. This blocks."""
