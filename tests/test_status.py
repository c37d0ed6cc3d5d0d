"""The conventions by which a status and a pause are read."""

import pytest

from lastrites.facts.pauses import Pause, customary_pauses, declared_pauses, pause_of
from lastrites.facts.status import failures, health, summary


def conditions(**statuses):
    return {"conditions": [{"type": name, "status": str(status)} for name, status in statuses.items()]}


def unready(**fields):
    return {"conditions": [{"type": "Ready", "status": "False", **fields}]}


def having(status):
    return {"metadata": {"generation": 2}, "status": status}


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({}, None),
        ("odd", None),
        ({"phase": "Mulling"}, None),
        ({"updateStatus": "expanding", "observedGeneration": 2}, "working"),
        ({"updateStatus": "operational"}, "ready"),
        ({"stage": "initialization"}, "working"),
        ({"stage": "error"}, "failing"),
        ({"outcome": "Failed", "observedGeneration": 2}, "failing"),
        ({"lastOutcome": "Failed", "logLevel": "error", "database": "error-reports"}, None),
        ({"conditions": "odd"}, None),
        ({"conditions": [7, {"type": None}]}, None),
        (conditions(Ready=True, Degraded=True), "ready"),
        (conditions(Ready=False, Available=True), "working"),
        (conditions(Available="Unknown"), "working"),
        (conditions(Available=True, Stalled=True), "failing"),
        (conditions(HeadPodReady=False), "working"),
        (conditions(HeadPodReady=False) | {"state": "ready"}, "ready"),
        (conditions(NodeNotReady=False), None),
        (conditions(CoreProgressing=True), "working"),
        (conditions(Progressing=True, Available=True), "ready"),
        (conditions(Progressing=False), None),
        (conditions(Complete=True), "ready"),
        (conditions(Failed=True), "failing"),
        (conditions(Suspended=True), "working"),
        (conditions(Ready=True) | {"phase": "Pending"}, "working"),
        (conditions(Ready=True) | {"backupStatus": "Pending", "lastError": "once"}, "ready"),
        (unready(reason="Progressing"), "working"),
        (unready(reason="BuildFailed"), "failing"),
        (unready(message="secret not found"), "failing"),
        (unready(reason="BuildFailed", observedGeneration=1), "working"),
        ({"conditions": {"Ready": {"status": True}}}, "ready"),
        ({"conditions": [{"type": "SyncError", "message": "no"}]}, "failing"),
        ({"phase": "Pending"}, "working"),
        ({"phase": "Failed"}, "failing"),
        ({"jobDeploymentStatus": "Initializing"}, "working"),
        ({"phase": "Ready", "observedGeneration": 1}, "working"),
        ({"phase": "Ready", "errorMessage": "no quota"}, "failing"),
        ({"phase": "Ready", "error": {"code": 7}}, "failing"),
        ({"phase": "Ready", "error": ""}, "ready"),
        ({"observedGeneration": 2}, "ready"),
        ({"observedGeneration": 2, "lastError": "no quota"}, "failing"),
        ({"ready": False}, "working"),
    ],
)
def test_a_status_tells_or_does_not(status, expected):
    assert health(having(status)) == expected


def test_what_is_wrong_is_found_in_conditions_and_in_fields():
    found = having(unready(reason="NoDisk", message="full") | {"phase": "Odd", "error": {"message": "no"}})
    assert list(map(str, failures(found))) == ["Ready=False: NoDisk: full", "status.error: no"]
    assert summary(found) == {"phase": "Odd", "error": "no", "Ready": "False"}
    assert (failures(having(conditions(Ready=True))), summary(having({}))) == ([], {})


def test_each_way_to_pause_an_object_reads_as_a_pause_until_it_is_lifted():
    fields = {
        "suspend": {"type": "boolean", "description": "Or set `tools.example.org/paused`; see a.io/docs."},
        "paused": {"type": "string"},
        "menopause": {"type": "boolean"},
    }
    declared = declared_pauses({"properties": {"spec": {"properties": fields}}})
    assert declared == [Pause("field", "suspend"), Pause("annotation", "tools.example.org/paused")]
    customary = customary_pauses("fruit.example.com")
    assert Pause("annotation", "example.com/paused") in customary
    for pause in (*declared, *customary):
        assert pause_of({"metadata": {}} | pause.patch(paused=True)) == pause
    assert pause_of({"metadata": {}} | declared[0].patch(paused=False)) is None
    assert declared[1].patch(paused=False) == {"metadata": {"annotations": {declared[1].key: None}}}
