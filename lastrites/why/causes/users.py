"""Objects that refer to a terminating one, and whether its finalizer waits for them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from lastrites.facts.certainty import Certainty
from lastrites.facts.groups import project_of
from lastrites.facts.references import Reference
from lastrites.kube.kinds import NODE, POD
from lastrites.why.causes.finalizers import (
    CLAIM_IN_USE,
    VOLUME_IN_USE,
    guards_use,
    may_wait_for_users,
    warning,
)
from lastrites.why.causes.names import is_named_in
from lastrites.why.causes.owners import is_missed_in
from lastrites.why.causes.reports import complaints, speaks_of_use
from lastrites.why.inventory import Inventory, spread
from lastrites.why.items import ATTACHMENT, VOLUME, Item
from lastrites.why.reasons import ITSELF, Reason, Step, address_of

_MOST_NAMED = 3


class Use(NamedTuple):
    user: Item
    used: Item
    field: str
    certainty: Certainty  # that a finalizer waits for it


class Unused(NamedTuple):
    text: str
    certainty: Certainty


class Users:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def of(self, item: Item) -> list[Use]:
        return self._by_used.get(item, [])

    def by(self, user: Item) -> list[Use]:
        """Other than guesses."""
        return self._by_user.get(user, [])

    def none_of(self, item: Item, finalizer: str) -> Unused | None:
        """How it can be said that this finalizer has no user to wait for, if it can."""
        if self.of(item) or not (may_wait_for_users(finalizer) or finalizer in (CLAIM_IN_USE, VOLUME_IN_USE)):
            return None
        if item not in self._inventory.searched:
            return Unused("nothing that could be seen uses it", Certainty.GUESS)
        is_named = item in self._inventory.referrers
        return Unused(
            "nothing that names it is a user" if is_named else "nothing refers to it", Certainty.LIKELY
        )

    @cached_property
    def _by_used(self) -> dict[Item, list[Use]]:
        return {item: self._weigh(item) for item in self._inventory.referrers if item.deleted_at}

    @cached_property
    def _by_user(self) -> dict[Item, list[Use]]:
        uses = defaultdict(list)
        for use in (use for its in self._by_used.values() for use in its if use.certainty < Certainty.GUESS):
            uses[use.user].append(use)
        return uses

    def _weigh(self, item: Item) -> list[Use]:
        inventory, finalizers = self._inventory, list(filter(may_wait_for_users, item.finalizers))
        referrers, above = inventory.referrers[item], spread([item], inventory.owners)
        said = " ".join(complaints(item))
        is_guarded = any(map(guards_use, finalizers)) or speaks_of_use(said)
        is_busy = bool(said) or any(each.deleted_at for each in inventory.dependents_of(item))
        projects = {*map(project_of, finalizers), "" if item.is_built_in else project_of(item.kind.group)} - {
            ""
        }

        def is_related(user: Item) -> bool:
            path = referrers[user].path
            return project_of(str(path[2]) if path[0] == "metadata" else user.kind.group) in projects

        def certainty(user: Item, reference: Reference) -> Certainty:
            if is_named_in(said, user.name):
                return Certainty(max(reference.certainty - 1, 0))
            if reference.certainty == Certainty.GUESS:
                return Certainty.GUESS
            if item.kind == NODE and (user.kind == POD or user.type == ATTACHMENT):
                return Certainty.LIKELY
            if is_related(user):
                return Certainty.OBSERVED if is_guarded else Certainty(1 + is_busy)
            if item.is_built_in:  # much refers to a Secret or a Service that its finalizer knows nothing of
                return Certainty.LIKELY if is_guarded and not has_related else Certainty.GUESS
            is_plain = reference.certainty == Certainty.OBSERVED and not is_busy
            return Certainty.LIKELY if is_guarded or is_plain else Certainty.GUESS

        def is_a_user(user: Item) -> bool:
            """An owner names its parts, a part names its owner, and a Pod says what its Deployment says."""
            if user in above or (user.type == VOLUME and referrers[user].path[1] == "claimRef"):
                return False
            if item.kind == NODE and user.kind == POD:
                return user.is_drained
            owners = spread(inventory.owners(user), inventory.owners)
            if item in owners and not is_guarded:
                return False
            return bool(user.deleted_at) or not any(
                each in referrers and each not in above for each in owners
            )

        users = list(filter(is_a_user, referrers)) if finalizers else []
        has_related = any(is_related(each) and referrers[each].certainty < Certainty.GUESS for each in users)
        return [Use(each, item, referrers[each].field, certainty(each, referrers[each])) for each in users]


def in_use(uses: list[Use], errors: list[Reason]) -> Iterator[Reason]:
    """Of a user that has not been deleted. Its own error may be why it does not let go."""
    mend = [Step("Deal with the error that it reports. It may then let go by itself.")] if errors else []
    yield from (_in_use(each, mend) for each in uses)
    surest = min(each.certainty for each in uses)
    yield from (replace(each, certainty=max(each.certainty, surest), steps=()) for each in errors)


def _in_use(use: Use, first: list[Step]) -> Reason:
    user, used = use.user, use.used
    maker = next((each for each in user.owners if each.controls and each.uid != used.uid), None)
    advice = "Have it refer to something else, or delete it once you know that it is not needed."
    if used.kind == NODE and user.kind == POD:
        advice = "Find out why it has not been evicted. Or delete it, once you know that its work may stop."
    elif maker:
        advice += f" {maker} made it, so change that first."
    steps = (
        *first,
        Step(advice, ("delete", ITSELF), safe=False),
        *(warning(each) for each in used.finalizers if may_wait_for_users(each)),
    )
    where = f" in {used.namespace}" if used.namespace not in ("", user.namespace) else ""
    text = f"it holds {used}{where}: it refers to that in {use.field}, and has not been deleted"
    return Reason(
        "in-use", text, use.certainty, steps, source=f"{used.uid} {re.sub(r'[0-9]', '', use.field)}"
    )


def perhaps_in_use(uses: list[Use]) -> Reason:
    """Of the object itself, so that nothing else is accused."""
    named = ", ".join(f"{each.user} ({each.field})" for each in uses[:_MOST_NAMED])
    more = f" and {len(uses) - _MOST_NAMED} more" if len(uses) > _MOST_NAMED else ""
    look = Step(
        "See whether that is a use which its controller waits for.", ("describe", *address_of(uses[0].user))
    )
    return Reason(
        "in-use", f"it waits for what has its name in a field: {named}{more}", Certainty.GUESS, (look,)
    )


def missing_referents(item: Item, inventory: Inventory) -> Iterator[Reason]:
    """What it needs for its clean-up, such as its credentials, may have gone first."""
    said = " ".join([*complaints(item), *(each.message for each in inventory.answers.get(item, ()))])
    namers = dict.fromkeys([item, *inventory.stuck_referents.get(item, ())])
    for namer, reference in ((each, its) for each in namers for its in inventory.missing.get(each, ())):
        is_missed = is_missed_in(said, reference.name)
        # Any other field may hold a value, such as `clientSecret`, which must not be printed.
        if is_missed or reference.certainty == Certainty.OBSERVED or reference.path[-1] == "name":
            what = f"{reference.kind.name}/{reference.name}"
            what += f" in {reference.namespace}" if reference.namespace not in ("", item.namespace) else ""
            who = "it" if namer is item else f"its {namer}"
            text = (
                f"its clean-up needs {what}, which {who} names in {reference.field} and which does not exist"
            )
            advice = f"Create {what} again, and delete that only after this has gone."
            if inventory.is_closing(reference.namespace):
                advice = "Its namespace takes nothing new: name one elsewhere, or clean up by hand."
            certainty = Certainty.OBSERVED if is_missed else Certainty.GUESS
            yield Reason("referent-gone", text, certainty, (Step(advice),), source=what)
