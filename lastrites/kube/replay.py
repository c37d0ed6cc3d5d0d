"""Works out the events that a watch has missed, from lists of the past. etcd keeps that for minutes."""

from collections.abc import Callable, Iterator
from functools import cache

from lastrites.kube.kinds import Json

#: Each of so many last revisions is listed, so that an object which came and went among them is seen.
RECENT = 256


def missed_events(list_at: Callable[[int], list[Json]], since: int, until: int) -> Iterator[Json]:
    @cache
    def state(version: int) -> dict[str, Json]:
        return {each["metadata"]["uid"]: each for each in list_at(version)}

    def between(first: int, last: int) -> Iterator[Json]:
        before, after = state(first), state(last)
        if last - first > 1:
            if last > until - RECENT or _versions(before) != _versions(after):
                middle = (first + last) // 2
                yield from between(first, middle)
                yield from between(middle, last)
            return
        for uid in before.keys() - after.keys():
            metadata = before[uid]["metadata"] | {"resourceVersion": str(last)}
            yield {"type": "DELETED", "object": before[uid] | {"metadata": metadata}}
        for uid, _ in _versions(after) - _versions(before):
            yield {"type": "MODIFIED" if uid in before else "ADDED", "object": after[uid]}

    return between(since, until)


def _versions(state: dict[str, Json]) -> set[tuple[str, str]]:
    return {(uid, each["metadata"]["resourceVersion"]) for uid, each in state.items()}
