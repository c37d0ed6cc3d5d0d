"""Run by test_why_in_suites.py. Each goes on from the stuck state of a bundled scenario."""

import json
import shlex

import pytest

from lastrites import eventually
from lastrites.host import conda
from lastrites.kube.kinds import POD
from lastrites.scenario.outcomes import Symptom
from lastrites.why.scenario import explain_scenario
from subjects.cluster_api.objects import Machine
from suites.cloud_provider import test_terminating_service_is_revived as services
from suites.cluster_api import test_machine_outlives_its_set as machines
from suites.cluster_api import test_owners as owners
from suites.core import test_api_server as api_server
from suites.core import test_job_pods as job_pods
from suites.core import test_namespaces as namespaces
from tests.command import execute, lastrites


@pytest.fixture
def diagnose(lastrites_run, cluster, step, tmp_path):
    """Reproduce a bug, and return its link as the command gives it, with the stuck object and its cause."""

    def diagnose(scenario, subject, **parameters):
        lastrites_run.remarks.bug_was_seen_here = True
        with pytest.raises(Symptom):
            scenario(subject, step, **parameters)
        args = ["-A", "--older-than=0", "-o=json", f"--kubeconfig={cluster.plane.kubeconfig}"]
        ran = lastrites(tmp_path, "why", *args, HOME=str(tmp_path), KUBECONFIG=str(tmp_path / "none"))
        objects = json.loads(ran.output)["objects"]
        ours = (each for each in objects.values() if cluster.namespace in (each["namespace"], each["name"]))
        (stuck,) = [each for each in ours if each["known_bugs"]]
        (bug,) = stuck["known_bugs"]
        (known,) = [mark.args[0] for mark in scenario.pytestmark if mark.name == "known_bug"]
        assert bug["url"] == known.url

        cause, in_the_row = objects[stuck["root_cause"]], "\n".join(explain_scenario(lastrites_run))
        assert bug["url"] in in_the_row
        assert f"Root cause: {cause['kind']}/{cause['name']}" in in_the_row
        return bug, cause

    return diagnose


def paste(command, folder):
    kubectl = conda.install("kubernetes-client").program("kubectl")
    ran = execute(
        folder, kubectl, *shlex.split(command)[1:], HOME=str(folder), KUBECONFIG=str(folder / "none")
    )
    assert ran.code == 0, ran.output


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        (machines.test_machine_goes_after_its_machineset_is_gone, "Machine"),
        (owners.test_machineset_goes_after_its_machinedeployment_is_gone, "MachineSet"),
    ],
    ids=["Machine", "MachineSet"],
)
def test_workaround_frees(capi, diagnose, tmp_path, scenario, kind):
    bug, cause = diagnose(scenario, capi)
    codes = [each["code"] for each in cause["reasons"] if each["code"] != "reported"]
    assert (cause["kind"], codes) == (kind, ["known-bug", "owner-gone", "finalizer"])
    (machine,) = [each for each in capi.cluster.objects(capi.kind("Machine")) if "canary" not in each.name]
    paste(bug["command"], tmp_path)
    eventually(
        Machine.of(machine).gone_with_its_parts & capi.cluster.object(capi.kind(kind), cause["name"]).gone
    )


def test_revived_service_is_held_by_the_other_finalizer(provider, diagnose):
    _, cause = diagnose(services.test_annotating_a_terminating_service_does_not_revive_it, provider)
    assert cause["finalizers"] == [{"name": "lastrites.example/hold", "set_by": ["scenario"]}]


def test_namespace_is_held_by_its_pod(cluster, diagnose):
    _, cause = diagnose(namespaces.test_stuck_namespace_reports_what_remains, cluster)
    assert (cause["kind"], cause["name"]) == (POD.name, "slow")


def test_pod_of_a_deleted_job_goes_once_it_is_changed(cluster, diagnose):
    _, cause = diagnose(job_pods.test_job_finalizer_removal_is_retried, cluster, raced=True)
    pod = cluster.object(POD, cause["name"])
    pod.label("look", "again")
    eventually(pod.gone)


def test_object_has_outlived_its_namespace(cluster, diagnose):
    _, cause = diagnose(api_server.test_finalizer_can_be_removed_after_its_namespace_is_gone, cluster)
    assert (cause["name"], cause["reasons"][0]["code"]) == ("stranded", "known-bug")
