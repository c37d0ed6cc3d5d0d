"""The cloud's instances. Every Node has one that runs, until a scenario says otherwise."""

import zlib
from dataclasses import dataclass, replace
from ipaddress import ip_network
from typing import Literal

from lastrites.history.entries import Note
from lastrites.history.history import History
from lastrites.kube.kinds import Json

State = Literal["running", "shut down", "terminated"]

_NETWORK = ip_network("198.19.0.0/16")  # set aside for tests


@dataclass(frozen=True)
class _Instance:
    state: State = "running"
    has_provider_id: bool = True


class Instances:
    """Each goes by its Node's name."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._changed: dict[str, _Instance] = {}

    def set_state(self, name: str, state: State) -> None:
        self._history.act(Note(f"the instance {name} is {state}"))
        self._changed[name] = replace(self._named(name), state=state)

    def set_provider_id(self, name: str, *, known: bool) -> None:
        self._history.act(Note(f"the instance {name} has {'a' if known else 'no'} provider ID"))
        self._changed[name] = replace(self._named(name), has_provider_id=known)

    def exists(self, asked: Json) -> Json:
        return {"exists": self._named(_name(asked)).state != "terminated"}

    def is_shut_down(self, asked: Json) -> Json:
        return {"shutdown": self._named(_name(asked)).state == "shut down"}

    def metadata(self, asked: Json) -> Json:
        name = _name(asked)
        if self._named(name).state == "terminated":
            return {"error": "no such instance"}
        address = _NETWORK[zlib.crc32(name.encode()) % _NETWORK.num_addresses]
        provider_id = f"fake://{name}" if self._named(name).has_provider_id else ""
        addresses = [{"type": "InternalIP", "address": str(address)}]
        return {"metadata": {"ProviderID": provider_id, "NodeAddresses": addresses}}

    def _named(self, name: str) -> _Instance:
        return self._changed.get(name, _Instance())


def _name(asked: Json) -> str:
    return str(asked["node"]["metadata"]["name"])
