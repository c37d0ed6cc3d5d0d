"""Sends the writes that deletions still need as dry runs. Only `--probe` leads here."""

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lastrites.kube.api import MERGE_PATCH, Api, Refused, Unreachable
from lastrites.kube.discovery import PARALLEL_REQUESTS
from lastrites.kube.kinds import API_SERVICE, dig
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.survey import ONLY_METADATA
from lastrites.why.writes import Answer, Write

_DRY_RUN = {"dryRun": "All"}
_MOST = 200
_NOT_AN_ANSWER = ('is forbidden: User "', "does not support dry run")  # about us, not about the write


def probe(api: Api, writes: Iterable[Write], inventory: Inventory, lookups: Lookups) -> None:
    inventory.was_probed = True
    # Of objects that are alike, the second comes after the first of every other sort.
    turns: Counter[object] = Counter()

    def turn(write: Write) -> int:
        sort = (write.item.kind, write.item.namespace, *write.item.finalizers)
        turns[sort] += 1
        return turns[sort]

    chosen = sorted(writes, key=turn)
    if len(chosen) > _MOST:
        inventory.unseen[f"dry runs of {len(chosen) - _MOST} writes"] = f"only {_MOST} are sent"
    chosen = [each for each in chosen[:_MOST] if _honours_dry_runs(each.item, inventory, lookups)]
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        for write, answer in zip(chosen, pool.map(lambda write: _send(api, write), chosen), strict=True):
            if answer.code in (0, 401, 429) or any(each in answer.message for each in _NOT_AN_ANSWER):
                why = "forbidden" if answer.code == 403 else answer.message
                inventory.unseen[f"a dry run on {write.item.resource}"] = why
            elif answer.code not in (404, 409):  # it has gone or changed meanwhile
                inventory.answers.setdefault(write.item, []).append(answer._replace(request=write.purpose))


def _honours_dry_runs(item: Item, inventory: Inventory, lookups: Lookups) -> bool:
    """An aggregated API server might take one for a real write."""
    group, _, version = item.kind.api_version.rpartition("/")
    with suppress(Unseen):
        if not item.is_built_in and dig(lookups.get(API_SERVICE, f"{version}.{group}"), "spec", "service"):
            inventory.unseen[f"a dry run on {item.resource}"] = "none is sent to an aggregated API server"
            return False
    return True


def _send(api: Api, write: Write) -> Answer:
    item = write.item
    path = write.kind.path(item.namespace, item.name, write.subresource)
    try:
        if write.operation == "DELETE":
            # With a body, the API server reads the options from there alone.
            options = {"dryRun": ["All"], "preconditions": {"uid": item.uid}}
            api.send("DELETE", path, options, query=_DRY_RUN, headers=ONLY_METADATA)
        elif write.subresource:
            whole = api.request("GET", item.kind.path(name=item.name))
            api.send("PUT", path, whole | {"spec": {"finalizers": []}}, query=_DRY_RUN)
        else:
            headers = ONLY_METADATA | {"Content-Type": MERGE_PATCH}
            result = api.request("PATCH", path, {"metadata": write.metadata}, query=_DRY_RUN, headers=headers)
            if "finalizers" in (write.metadata or {}) and (kept := result["metadata"].get("finalizers")):
                return Answer(200, f"the object still has {', '.join(kept)}")
    except Refused as refusal:
        return Answer(refusal.code, refusal.message)
    except Unreachable as error:
        return Answer(0, str(error))
    return Answer(200)
