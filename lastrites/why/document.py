"""A diagnosis as JSON. It is flat, with objects tied by UID, and leaves nothing out. See docs/why.md."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from lastrites.history.redaction import Redactor
from lastrites.kube.kinds import Json
from lastrites.why.causes.controllers import Controller
from lastrites.why.causes.reports import is_worth_showing, waiting_notices
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.holds import Hold
from lastrites.why.inventory import spread
from lastrites.why.items import Item
from lastrites.why.reasons import Reason
from lastrites.why.tree import SHOWN_WARNINGS

FORMAT = 1
_MOST_INDENTED = 200  # indenting is slow, and nobody reads more
_redact = lru_cache(Redactor().text)


def document(diagnosis: Diagnosis, now: datetime) -> Iterator[str]:
    """In pieces, an object at a time, so that the whole is never in memory."""
    inventory = diagnosis.inventory
    head = {
        "format": FORMAT,
        "targets": [item.uid for item in diagnosis.targets],
        "root_causes": [item.uid for item in diagnosis.causes],
        "groups": [
            {"root_cause": diagnosis.cause_of[group[0]].uid, "targets": [item.uid for item in group]}
            for group in diagnosis.grouped(each for each in diagnosis.targets if each in diagnosis.holds)
        ],
        "leaks": [item.uid for item in diagnosis.leaks],
        "unseen": [{"what": what, "why": _redact(why)} for what, why in sorted(inventory.unseen.items())],
    }
    users = (each.user for hold in diagnosis.holds.values() for each in hold.uses)
    items = spread(
        [*spread([*diagnosis.targets, *diagnosis.holds], inventory.below), *users], inventory.owners
    )
    indent = 1 if len(items) <= _MOST_INDENTED else None
    yield json.dumps(head, indent=1).removesuffix("\n}") + ',\n "objects": {'
    for number, item in enumerate(items):
        text = json.dumps(_object(item, diagnosis, now), indent=indent).replace("\n", "\n  ")
        yield f"{',' if number else ''}\n  {json.dumps(item.uid)}: {text}"
    yield "\n }\n}\n"


def _object(item: Item, diagnosis: Diagnosis, now: datetime) -> Json:
    inventory, hold, cause = (
        diagnosis.inventory,
        diagnosis.holds.get(item, Hold()),
        diagnosis.cause_of.get(item),
    )
    return {
        "api_version": item.kind.api_version,
        "kind": item.kind.name,
        "namespace": item.namespace or None,
        "name": item.name,
        "terminating_seconds": max(int((now - item.deleted_at).total_seconds()), 0)
        if item.deleted_at
        else None,
        "finalizers": [{"name": name, "set_by": managers} for name, managers in item.finalizers.items()],
        "controllers": {name: _controller(each) for name, each in hold.controllers.items()},
        "owners": [
            {"kind": each.kind, "name": each.name, "uid": each.uid, "state": inventory.state_of(each, item)}
            for each in item.owners
        ],
        "paused_by": item.paused_by and str(item.paused_by),
        "conditions": [
            {
                "type": each.type,
                "status": each.status,
                "reason": each.reason,
                "message": _redact(each.message),
            }
            for each in filter(is_worth_showing, item.conditions)
        ],
        "warnings": [
            each._asdict() | {"message": _redact(each.message)} for each in item.warnings[:SHOWN_WARNINGS]
        ],
        "waiting_events": [
            each._asdict() | {"message": _redact(each.message)} for each in waiting_notices(item)
        ],
        "used_by": [
            {"uid": each.user.uid, "field": each.field, "certainty": str(each.certainty)}
            for each in hold.uses
        ],
        "waits_for": [each.uid for each in hold.waits_for],
        "root_cause": cause and cause.uid,
        "reasons": [_reason(each, item, diagnosis) for each in hold.reasons],
        "observations": [{"code": each.code, "text": _redact(each.finding)} for each in hold.observations],
        "known_bugs": [
            {
                "title": each.title,
                "url": each.url,
                "affects": each.affects,
                "workaround": each.workaround,
                "command": each.command(item, inventory, diagnosis.options),
            }
            for each in hold.bugs
        ],
    }


def _reason(reason: Reason, item: Item, diagnosis: Diagnosis) -> Json:
    steps = [
        {"text": _redact(each.text), "command": each.command(item, diagnosis.options), "safe": each.safe}
        for each in reason.steps
    ]
    text = _redact(reason.text)
    return {"code": reason.code, "text": text, "certainty": str(reason.certainty), "next_steps": steps}


def _controller(controller: Controller) -> Json:
    evidence = _redact(controller.evidence)
    return {"state": controller.state, "certainty": str(controller.certainty), "evidence": evidence}
