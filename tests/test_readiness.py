"""The conventions by which a sample's status is read when nothing is declared."""

import pytest

from lastrites.contract.readiness import is_ready


def conditions(**statuses):
    return {"conditions": [{"type": name, "status": str(status)} for name, status in statuses.items()]}


@pytest.mark.parametrize(
    ("status", "ready"),
    [
        ({}, None),
        ({"phase": "Mulling"}, None),
        ({"conditions": "odd"}, None),
        (conditions(Ready=True, Degraded=True), True),
        (conditions(Ready=False, Available=True), False),
        (conditions(Available="Unknown"), False),
        (conditions(Available=True, Stalled=True), False),
        (conditions(HeadPodReady=False), False),
        (conditions(HeadPodReady=False) | {"state": "ready"}, True),
        (conditions(Complete=True), True),
        (conditions(Failed=True), False),
        (conditions(Suspended=True), False),
        ({"phase": "Pending"}, False),
        ({"jobDeploymentStatus": "Initializing"}, False),
        ({"phase": "Ready", "observedGeneration": 1}, False),
        ({"phase": "Ready", "errorMessage": "no quota"}, False),
        ({"observedGeneration": 2}, True),
        ({"ready": False}, False),
    ],
)
def test_a_status_tells_or_does_not(status, ready):
    assert is_ready({"metadata": {"generation": 2}, "status": status}) is ready
