"""`lastrites why`, and its workarounds, on the stuck states that the real controllers get into."""

import os
from pathlib import Path

from tests.command import pytest_in

SCENARIOS = Path(__file__).with_name("why_scenarios.py")


def test_each_known_bug_is_recognised_and_each_suggested_command_frees_the_object(tmp_path):
    ran = pytest_in(tmp_path, SCENARIOS, f"--basetemp={tmp_path / 'scratch'}", KUBECONFIG=os.devnull)
    assert ran.verdicts == {
        "workaround_frees[Machine]": "pass",
        "workaround_frees[MachineSet]": "pass",
        "revived_service_is_held_by_the_other_finalizer": "pass",
        "namespace_is_held_by_its_pod": "pass",
        "pod_of_a_deleted_job_goes_once_it_is_changed": "pass",
        "object_has_outlived_its_namespace": "pass",
    }
