"""What keeps one object, seen from that object alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from lastrites.facts.certainty import Certainty
from lastrites.kube.kinds import CRD, NAMESPACE, POD
from lastrites.names import CONTROLLER_MANAGER
from lastrites.why.causes import owners, users
from lastrites.why.causes.admission import Admission
from lastrites.why.causes.controllers import Controller, Controllers
from lastrites.why.causes.conversion import Conversion
from lastrites.why.causes.finalizers import FOREGROUND, may_wait_for_users
from lastrites.why.causes.namespaces import Namespaces
from lastrites.why.causes.nodes import kubelet, node_trouble
from lastrites.why.causes.pauses import Pauses
from lastrites.why.causes.refusals import Refusals
from lastrites.why.causes.reports import reports, speaks_of_use
from lastrites.why.causes.services import Services
from lastrites.why.causes.unremoved import absent_controller, not_deleted, still_in_use, unremoved, upgraded
from lastrites.why.causes.users import Use
from lastrites.why.inventory import Inventory
from lastrites.why.items import ATTACHMENT, Item
from lastrites.why.lookups import Lookups
from lastrites.why.reasons import ITSELF, Reason, Step, address_of
from lastrites.why.signatures import Signature, known_bugs
from lastrites.why.waits import Waits
from lastrites.why.writes import Write

_MOST_REPORTS = 3


@dataclass(slots=True)
class Hold:
    waits_for: dict[Item, None] = field(default_factory=dict)  # an ordered set
    reasons: list[Reason] = field(default_factory=list)  # the best first
    observations: list[Reason] = field(default_factory=list)  # true, but nothing ties them to the wait
    controllers: dict[str, Controller] = field(default_factory=dict)  # by finalizer
    uses: list[Use] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    bugs: list[Signature] = field(default_factory=list)

    @property
    def is_in_doubt(self) -> bool:
        return all(each.certainty >= Certainty.GUESS for each in self.reasons)

    def has(self, *codes: str) -> bool:
        return any(each.code in codes for each in self.reasons)


class Holds:
    def __init__(self, inventory: Inventory, lookups: Lookups) -> None:
        self._inventory, self._lookups = inventory, lookups
        services = Services(lookups)
        self._conversion = Conversion(inventory, lookups, services)
        self._refusals = Refusals(inventory, Admission(inventory, lookups, services), self._conversion)
        self._namespaces = Namespaces(inventory, lookups, services)
        self._controllers = Controllers(inventory, lookups)
        self._pauses, self._waits = Pauses(inventory), Waits(inventory)

    def of(self, item: Item) -> Hold:
        hold = self._of_terminating(item) if item.deleted_at else self._of_live(item)
        for report in [each for each in hold.reasons if each.quote]:
            blamed = self._refusals.named_in(report.quote, item, hold.writes)
            hold.reasons += (replace(each, certainty=report.certainty) for each in blamed)
        best: dict[tuple[str, str], Reason] = {}
        for reason in sorted(hold.reasons, key=lambda reason: reason.rank):
            best.setdefault((reason.code, reason.source or reason.finding), reason)
        hold.reasons = list(best.values())
        if hold.reasons:
            self._suggest_probe(item, hold)
        return hold

    def _of_live(self, item: Item) -> Hold:
        """It is asked about because something waits for it, or because it should have been collected."""
        hold = Hold(reasons=list(owners.invalid_owners(item, self._inventory)))
        if item.type == ATTACHMENT:
            hold.reasons += [*reports(item, waits=False), *node_trouble(item, self._lookups)]
        is_due = any(FOREGROUND in each.finalizers for each in self._inventory.owners(item))
        if not is_due and (budgets := self._waits.drains.budgets_keeping(item)):
            hold.waits_for = dict.fromkeys(budgets)
        elif not is_due and (keeping := self._what_it_keeps(item)):
            hold.reasons += keeping
        elif not hold.reasons:
            hold.writes = self._waits.writes(item)
            hold.reasons += self._refusals.of(item, hold.writes)
            if item.owners and not hold.reasons:
                hold.reasons += [
                    *self._controller_manager_trouble(item),
                    *self._conversion.stopping_the_collector,
                ]
            hold.reasons.append(not_deleted(is_explained=bool(hold.reasons)))
        return hold

    def _what_it_keeps(self, item: Item) -> list[Reason]:
        if obstacle := self._waits.drains.obstacle(item):
            return [obstacle]
        if kept := self._waits.kept_by(item):
            return [still_in_use(item, kept)]
        uses = self._waits.users.by(item)
        return (
            list(users.in_use(uses, list(islice(reports(item, waits=False), _MOST_REPORTS)))) if uses else []
        )

    def _of_terminating(self, item: Item) -> Hold:
        inventory = self._inventory
        hold = Hold(writes=self._waits.writes(item))
        hold.bugs = known_bugs(item, inventory)
        hold.reasons += self._refusals.of(item, hold.writes)
        awaited = {each: self._waits.of(item, each) for each in item.finalizers}
        hold.waits_for = {each: None for items in awaited.values() for each in items}
        its_users, hold.uses = self._waits.for_users(item), self._waits.users.of(item)
        hold.waits_for |= dict.fromkeys(its_users)
        said = reports(item, waits=bool(hold.waits_for))
        news = (each for each in said if not (its_users and speaks_of_use(each.quote)))
        hold.reasons += islice(news, _MOST_REPORTS)
        hold.reasons += (each.reason for each in hold.bugs if self._is_to_blame(each, hold))
        if late := inventory.late_blockers(item):
            hold.reasons += owners.recreation(item, late, self._lookups.now)
        if not hold.waits_for:
            missing = users.missing_referents(item, inventory)
            hold.reasons += [each for each in missing if each.certainty < Certainty.GUESS or hold.is_in_doubt]
            if hold.uses and hold.is_in_doubt:
                hold.reasons.append(users.perhaps_in_use(hold.uses))
        for finalizer in item.finalizers:
            self._examine_finalizer(item, finalizer, hold, waits=bool(awaited[finalizer]))
        if item.kind == NAMESPACE:
            self._follow_namespace(item, hold)
        elif item.kind == POD and item.node and item.grace_seconds:
            hold.reasons += kubelet(item, self._lookups)
            if any(each.is_last_resort for each in hold.reasons):
                hold.reasons += self._controller_manager_trouble(item)
        elif item.type == ATTACHMENT:
            hold.reasons += (
                replace(each, certainty=Certainty.LIKELY) for each in node_trouble(item, self._lookups)
            )
        elif failure := inventory.unconvertible.get(item.name if item.kind == CRD else ""):
            hold.reasons += self._conversion.named_in(failure)
        if not hold.reasons and not hold.waits_for:
            look = Step("Look again: it may be about to go.", ("get", *address_of(item)))
            hold.reasons.append(
                Reason("unknown", "nothing that could be seen holds it", Certainty.UNKNOWN, (look,))
            )
        self._weigh_circumstances(item, hold)
        return hold

    def _is_to_blame(self, bug: Signature, hold: Hold) -> bool:
        is_in_doubt = bug.like_a_refusal and not self._inventory.was_probed
        return bug.is_cause and not (is_in_doubt and self._refusals.suspects(hold.writes))

    def _examine_finalizer(self, item: Item, finalizer: str, hold: Hold, *, waits: bool) -> None:
        controller = hold.controllers[finalizer] = self._controllers.of(item, finalizer)
        # Not to have found a controller says little where there is something better to go by.
        is_explained = waits or any(
            each.code in ("reported", "known-bug") and each.certainty < Certainty.GUESS
            for each in hold.reasons
        )
        is_absent = controller.state in ("failing", "gone") and bool(controller.name or not is_explained)
        is_in_use = may_wait_for_users(finalizer) and bool(self._waits.for_users(item))
        if is_absent:
            hold.reasons.append(
                absent_controller(item, finalizer, controller, self._inventory, is_in_use=is_in_use)
            )
        if waits or is_in_use or (finalizer == FOREGROUND and hold.has("recreated")):
            return
        hold.reasons += self._controllers.lacks_permission(controller, item)
        is_news = all(each.certainty >= Certainty.GUESS or speaks_of_use(each.quote) for each in hold.reasons)
        unused = self._waits.users.none_of(item, finalizer) if is_news else None
        reason = unremoved(item, finalizer, controller, is_said=is_absent, unused=unused)
        if reason.code == "collector":
            hold.reasons += self._conversion.stopping_the_collector
        elif hold.is_in_doubt and (change := self._controllers.change_since(controller, item.held_since)):
            hold.reasons += upgraded(item, finalizer, change, first=reason.steps[:-1])
        hold.reasons.append(reason)

    def _follow_namespace(self, item: Item, hold: Hold) -> None:
        # Whatever else is left waits its turn behind these: from 1.33, all waits for the Pods.
        hold.waits_for |= dict.fromkeys(
            each for each in self._inventory.contents[item.name] if each.deleted_at
        )
        hold.reasons += self._namespaces.of(item, waits=bool(hold.waits_for))
        if not hold.waits_for:
            hold.reasons += self._controller_manager_trouble(item)
            if not hold.has("namespace", "finalizer"):
                hold.reasons.append(self._namespaces.unfinished(item))

    def _controller_manager_trouble(self, item: Item) -> Iterator[Reason]:
        controller = self._controllers.built_in(CONTROLLER_MANAGER)
        if controller.state == "gone":
            yield absent_controller(item, FOREGROUND, controller, self._inventory)

    def _weigh_circumstances(self, item: Item, hold: Hold) -> None:
        """A missing owner or a pause is a cause only if something ties it to the wait."""
        said = " ".join(each.quote for each in hold.reasons)
        for name, reason in owners.missing_owners(item, self._inventory):
            is_tied = hold.has("known-bug") or owners.is_missed_in(said, name)
            (hold.reasons if is_tied else hold.observations).append(reason)
        best = min((each.certainty for each in hold.reasons), default=Certainty.UNKNOWN)
        for reason in self._pauses.of(item):
            is_tied = reason.certainty <= min(best, Certainty.GUESS) and (
                not hold.waits_for or reason.code == "paused"
            )
            (hold.reasons if is_tied else hold.observations).append(reason)

    def _suggest_probe(self, item: Item, hold: Hold) -> None:
        best = hold.reasons[0]
        if best.certainty == Certainty.OBSERVED or best.code in ("known-bug", "reported") or not hold.writes:
            return
        purpose = hold.writes[0].purpose
        answers = [each for write in hold.writes for each in self._inventory.answers.get(write.item, ())]
        if answers and not any(each.is_refusal for each in answers):
            step = Step(f"A dry run of {purpose} was accepted, at least from you.")
            hold.reasons[0] = replace(best, steps=(*best.steps, step))
        elif not self._inventory.was_probed:
            suspects = self._refusals.suspects(hold.writes)
            if suspects or item.finalizers or best.code in ("webhook", "policy"):
                who = f"It must pass {suspects}. " if suspects else ""
                text = f"{who}A dry run would show whether {purpose} is refused."
                hold.reasons[0] = _probing_first(best, text)


@lru_cache
def _probing_first(reason: Reason, text: str) -> Reason:
    return replace(reason, steps=(Step(text, (ITSELF, "--probe"), program="lastrites why"), *reason.steps))
