"""A diagnosis as JSON. It is flat, with objects tied by UID, and leaves nothing out. See docs/why.md."""

from datetime import datetime

from lastrites.history.redaction import Redactor
from lastrites.kube.kinds import Json
from lastrites.why.diagnosis import Diagnosis
from lastrites.why.holds import Hold
from lastrites.why.items import Item
from lastrites.why.tree import tells_of_deletion

FORMAT = 1


def document(diagnosis: Diagnosis, now: datetime) -> Json:
    inventory, redactor = diagnosis.inventory, Redactor()
    below = list(dict.fromkeys([*diagnosis.targets, *diagnosis.holds]))
    seen = set(below)
    for item in below:
        contents = inventory.contents[item.name] if item.type == "Namespace" else []
        for each in (*inventory.dependents[item.uid], *contents):
            if each not in seen:
                seen.add(each)
                below.append(each)
    return {
        "format": FORMAT,
        "targets": [item.uid for item in diagnosis.targets],
        "root_causes": [item.uid for item in diagnosis.causes],
        "objects": {
            item.uid: _object(item, diagnosis, now, redactor) for item in inventory.with_ancestors(below)
        },
        "unseen": [
            {"what": what, "why": redactor.text(why)} for what, why in sorted(inventory.unseen.items())
        ],
    }


def _object(item: Item, diagnosis: Diagnosis, now: datetime, redactor: Redactor) -> Json:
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
        "owners": [
            {"kind": each.kind, "name": each.name, "uid": each.uid, "state": inventory.state_of(each, item)}
            for each in item.owners
        ],
        "paused_by": item.paused_by,
        "conditions": [
            each._asdict() | {"message": redactor.text(each.message)}
            for each in filter(tells_of_deletion, item.conditions)
        ],
        "warnings": [each._asdict() | {"message": redactor.text(each.message)} for each in item.warnings],
        "waits_for": [each.uid for each in hold.waits_for],
        "root_cause": cause and cause.uid,
        "reasons": [{"code": each.code, "text": redactor.text(each.text)} for each in hold.reasons],
        "known_bugs": [
            {
                "title": each.title,
                "url": each.url,
                "affects": each.affects,
                "workaround": each.workaround,
                "command": each.command(item, inventory, diagnosis.kubectl),
            }
            for each in diagnosis.bugs.get(item, [])
        ],
    }
