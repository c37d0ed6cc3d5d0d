"""Errors that a controller has reported on the object, in its status or in an event."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from lastrites.facts.certainty import Certainty
from lastrites.facts.status import FAILURE, StatusCondition, parse_time
from lastrites.kube.kinds import NAMESPACE, POD
from lastrites.why.causes.finalizers import known
from lastrites.why.items import Event, Item
from lastrites.why.reasons import ITSELF, Reason, Step

_DELETION = re.compile(
    r"delet|finaliz|clean|terminat|remov|destroy|deprovision|tear ?down|uninstall|detach|unmount|drain"
    r"|evict|kill|prestop|prun|purg|in ?use|(?:used|referenced) by|still (?:us|ref|ha|exist)|dependents"
    r"|not empty",
    re.IGNORECASE,
)
_WAITING = re.compile(r"wait|pending|remain|still|until|\byet\b|not completed", re.IGNORECASE)
_USE = re.compile(
    r"in.?use|(?:used|referenced) by|still (?:us|ref|ha|exist)|dependents|\busages\b|\busers\b",
    re.IGNORECASE,
)
# A controller that tries to add its finalizer has none there, so it is not the one that holds the object.
TOO_LATE_TO_ADD = "no new finalizers can be added"
_SHORTLY = timedelta(minutes=1)
_ADVICE = (Step("Deal with what the report names. Its controller should then finish by itself."),)
_CLOSED = re.compile(r"namespace \S+ because it is being terminated")
_NO_WAY_BACK = (
    Step(
        "Its clean-up must create something, and a terminating namespace takes nothing new. Clean up by "
        "hand, and then remove its finalizer. Next time, delete it before its namespace.",
        ("edit", ITSELF),
        safe=False,
    ),
)


def reports(item: Item, *, waits: bool) -> Iterator[Reason]:
    """The best first, and each message once. If it `waits` for others, to hear that it does is no news."""
    found = sorted(_reports(item), key=lambda each: each[0])
    if waits:
        found = [each for each in found if FAILURE.search(each[1]) or not _WAITING.search(each[2])]
    seen: list[str] = []
    for certainty, message, text in found:
        if not any(message in each or each in message for each in seen):
            seen.append(message)
            yield Reason(
                "reported",
                text,
                certainty,
                _NO_WAY_BACK if _CLOSED.search(message) else _ADVICE,
                quote=message,
            )


def complaints(item: Item) -> list[str]:
    """What it has said that bears on its deletion, in its own words."""
    return [message for certainty, message, _ in _reports(item) if certainty < Certainty.GUESS]


def speaks_of_use(message: str) -> bool:
    return bool(_USE.search(message))


def waiting_notices(item: Item) -> list[Event]:
    """Events of the type Normal that say what it waits for, since its deletion began."""
    began = item.deleted_at
    recent = (each for each in item.notices if began and (parse_time(each.time) or began) >= began)
    return [
        each
        for each in recent
        if any(words.search(f"{each.reason} {each.message}") for words in (_WAITING, _USE))
    ]


def is_worth_showing(condition: StatusCondition) -> bool:
    return _tells_of_deletion(condition) or condition.is_trouble


def _tells_of_deletion(condition: StatusCondition) -> bool:
    if any(word in condition.type for word in ("Deleting", "Deletion", "Terminating", "Remaining")):
        return condition.status in ("True", "")
    # Such as DrainingSucceeded or PreTerminateDeleteHookSucceeded.
    return condition.type.endswith("Succeeded") and condition.status == "False"


def _says_what_it_awaits(condition: StatusCondition) -> bool:
    if not condition.message or not _DELETION.search(condition.type + condition.reason):
        return False
    if _DELETION.search(condition.type):  # such as CleanUpComplete, or DeletionPending
        if condition.is_good_if_true:
            return condition.status == "False"
        if condition.status == "False":
            return False
    return bool(_WAITING.search(f"{condition.type} {condition.reason} {condition.message}"))


def _reports(item: Item) -> Iterator[tuple[Certainty, str, str]]:
    # A Pod's status is about running, and a Namespace's has a module of its own.
    conditions = () if item.kind in (POD, NAMESPACE) else item.conditions
    # Its account of the deletion comes first, and a summary such as `Available` only repeats it.
    accounts = [each for each in conditions if _DELETION.search(each.type) and _says_what_it_awaits(each)]
    told = ["".join(each.message.split()) for each in accounts]
    for each in dict.fromkeys((*accounts, *conditions)):
        said = each.message or each.reason or each.type
        if each not in accounts and any(account in "".join(said.split()) for account in told):
            continue
        if each.is_trouble:
            # A condition keeps its time when only its message changes.
            last = max(filter(None, (each.time, item.status_at)), default=None)
            certainty = _bearing(item, f"{each.type} {each.reason}", said, each.time, last)
        else:
            certainty = Certainty.LIKELY if not item.is_built_in and _says_what_it_awaits(each) else None
        if certainty is not None:
            yield certainty, said, f"it reports {each}"
    for warning in item.warnings:
        time, said = parse_time(warning.time), warning.message or warning.reason
        certainty = _bearing(item, warning.reason, said, time, time)
        if certainty is not None and TOO_LATE_TO_ADD not in said:
            yield certainty, said, f"it has the warning {warning.reason}: {warning.message}"
    for notice in waiting_notices(item)[:1]:  # the latest says where it stands now
        yield Certainty.LIKELY, notice.message, f"it has the event {notice.reason}: {notice.message}"


def _bearing(
    item: Item, name: str, message: str, first: datetime | None, last: datetime | None
) -> Certainty | None:
    """An error counts if it speaks of the deletion, or came after it. Most older ones are bystanders."""
    began = item.deleted_at
    is_stale = bool(began and last and last < began - _SHORTLY)
    if _DELETION.search(f"{name} {message}"):
        return Certainty.GUESS if is_stale and not _DELETION.search(name) else Certainty.OBSERVED
    has_outsider = any(not known(each).loss for each in item.finalizers)
    if item.kind == POD or (item.is_built_in and not has_outsider) or is_stale:
        return None
    if began and first and first < began:
        return Certainty.GUESS if last and last > began else None
    return Certainty.LIKELY
