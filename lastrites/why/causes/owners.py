"""Owners that cannot be resolved or have gone, and dependents that keep coming back."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from lastrites.facts.certainty import Certainty
from lastrites.why.causes.finalizers import FOREGROUND
from lastrites.why.causes.names import is_named_in
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.reasons import Reason, Step, address_of, removal

_STILL_GOING_ON = timedelta(minutes=5)


def invalid_owners(item: Item, inventory: Inventory) -> Iterator[Reason]:
    """The garbage collector leaves an object alone for as long as it cannot look one of its owners up."""
    for index, owner in enumerate(item.owners if inventory.served else ()):
        kind = inventory.served.get((owner.api_version, owner.kind))
        if kind is None and owner.api_version not in inventory.broken:
            fault = f"{owner.kind} is not served in {owner.api_version}"
        elif kind and kind.namespaced and not item.kind.namespaced:
            fault = "a cluster-scoped object cannot have a namespaced owner"
        else:
            continue
        state = inventory.state_of(owner, item)
        gone = ", which is gone," if state in ("gone", "replaced") else ""
        if state == "present" and not inventory.items[owner.uid].deleted_at:
            drop = removal(address_of(item), f"/metadata/ownerReferences/{index}", owner.uid, "/uid")
            step = Step(
                "Have its maker clean it up by a finalizer instead, and then drop the reference.",
                drop,
                safe=False,
            )
        else:
            step = Step(
                "Delete it yourself, once you know that nothing uses it.",
                ("delete", *address_of(item)),
                safe=False,
            )
        text = (
            f"it will never be garbage-collected: its reference to the owner {owner}{gone} is invalid, "
            f"because {fault}"
        )
        yield Reason("owner-invalid", text, steps=(step,), source=fault)


def leaks(inventory: Inventory) -> list[Item]:
    """Live objects whose owners have all gone, and which the garbage collector will never take."""
    return [
        item
        for item in inventory.items.values()
        if item.owners
        and not item.deleted_at
        and all(inventory.state_of(owner, item) in ("gone", "replaced") for owner in item.owners)
        and any(invalid_owners(item, inventory))
    ]


def missing_owners(item: Item, inventory: Inventory) -> Iterator[tuple[str, Reason]]:
    """Each with its name. That is normal in a background deletion, so something else must make it a cause."""
    for owner in item.owners:
        state = inventory.state_of(owner, item)
        if state == "gone":
            yield owner.name, Reason("owner-gone", f"its owner {owner} is gone", Certainty.LIKELY)
        elif state == "replaced":
            text = f"its owner {owner} is gone, and the object that has the name now has another UID"
            yield owner.name, Reason("owner-replaced", text, Certainty.LIKELY)


def is_missed_in(message: str, name: str) -> bool:
    return is_named_in(message, name) and bool(
        re.search("not found|not exist|missing|no such", message, re.IGNORECASE)
    )


def recreation(item: Item, late: list[Item], now: datetime) -> Iterator[Reason]:
    recent = [each for each in late if each.created_at and now - each.created_at < _STILL_GOING_ON]
    if FOREGROUND not in item.finalizers:  # a controller may well start a Job to clean up
        recent = [each for each in recent if each.type not in ("Job.batch", "Pod")]
    if not recent:
        return
    makers = " and ".join(sorted({each.creator or "an unnamed client" for each in recent}))
    if FOREGROUND not in item.finalizers:
        text = f"its controller waits for dependents that {makers} created after its deletion began"
        step = Step(f"Find out why {makers} still creates them.", ("describe", *address_of(recent[0])))
        yield Reason("recreated", text, Certainty.GUESS, (step,))
        return
    text = (
        f"its dependents are being re-created after its deletion began, by {makers}, so the garbage "
        "collector never finishes"
    )
    steps = (
        Step(
            "Delete it in the background instead. It then goes first, and its dependents after it.",
            ("delete", *address_of(item), "--cascade=background", "--wait=false"),
        ),
        Step(f"Tell the authors of {makers} that it should create nothing for a terminating object."),
    )
    yield Reason("recreated", text, steps=steps)
