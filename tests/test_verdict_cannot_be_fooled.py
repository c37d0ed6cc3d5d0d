"""Whole runs, as a user makes them, against subjects that are broken, idle, older or corrected."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lastrites.subject import Choice
from subjects.cloud_provider.build import DEFAULT, obtain
from tests.command import executable, lastrites

MACHINE = "machine_goes_after_its_machineset_is_gone"
SERVICE = "annotating_a_terminating_service_does_not_revive_it"
PRESET = "preset_deleted_before_it_was_synced_is_reported"
ONE_OF_EACH = f"{MACHINE} or {SERVICE} or {PRESET}"
NAMES = ("cluster-api", "cloud-provider", "presets")

# Watches all that the real ones do, so that it counts as started, and then does nothing.
IDLE = """
import sys, time
from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.watch import Watch

kubeconfig = next(each for each in sys.argv if each.endswith(".kubeconfig"))
api = Api(load_kubeconfig(kubeconfig.removeprefix("--kubeconfig=")))
kinds = [("kubermatic.k8c.io/v1", "Preset")] if len(sys.argv) < 6 else [("v1", "Service"), ("v1", "Node")]
for kind in kinds:
    Watch(api, api.find_kind(*kind), lambda *event: None)
time.sleep(600)
"""


def run_all_as(tmp_path, script, *args):
    program = executable(tmp_path / "subject", script)
    return lastrites(tmp_path, "run", *(f"--subject={name}={program}" for name in NAMES), *args)


def test_subject_that_exits_is_a_crash_with_its_log(tmp_path):
    ran = run_all_as(tmp_path, "echo starting; echo 'no licence key' >&2; exit 3", "-k", ONE_OF_EACH)
    assert ran.verdicts == {MACHINE: "error", SERVICE: "error", PRESET: "error"}
    assert ran.code == 1
    for row in ran.rows.values():
        assert "crashed (exit code 3)" in row["message"]
        assert "  starting\n  no licence key\n" in row["message"]
        assert row["subject"]["origin"] == "custom"
    assert "Traceback" not in ran.output
    assert len(ElementTree.parse(tmp_path / "results" / "junit.xml").findall(".//error")) == 3


def test_subject_that_never_starts_is_an_error(tmp_path):
    program = executable(tmp_path / "subject", "exec sleep 600")
    ran = lastrites(
        tmp_path, "run", f"--subject=cloud-provider={program}", "-k", SERVICE, "--timeout-scale=0.3"
    )
    assert ran.verdicts == {SERVICE: "error"}
    assert "cloud-provider did not become ready" in ran.rows[SERVICE]["message"]


def test_subject_that_does_nothing_neither_passes_nor_reproduces(tmp_path):
    """The preset scenario's symptom is that nothing happens, so only the canary tells the two apart."""
    (tmp_path / "idle.py").write_text(IDLE)
    script = f'exec {sys.executable} {tmp_path / "idle.py"} "$@"'
    ran = run_all_as(tmp_path, script, "-k", f"{SERVICE} or {PRESET}", "--timeout-scale=0.3")
    assert ran.verdicts == {SERVICE: "error", PRESET: "error"}
    assert all("ignored a canary" in row["message"] for row in ran.rows.values())


def test_subject_that_dies_in_a_scenario_is_an_error_and_spares_the_next(tmp_path):
    manager = obtain(Choice("release", DEFAULT)).programs[0].command[0]
    once = tmp_path / "died"
    script = f"""
        [ -e {once} ] && exec {manager} "$@"
        {manager} "$@" 2>&1 | while read -r line; do
            echo "$line"
            case "$line" in *"Deleting existing load balancer"*) touch {once}; kill -9 0;; esac
        done"""
    program = executable(tmp_path / "subject", script)
    ran = lastrites(
        tmp_path, "run", f"--subject=cloud-provider={program}", "-k", f"{SERVICE} or leaks_nothing"
    )
    assert ran.verdicts == {SERVICE: "error", "revived_service_leaks_nothing": "pass"}
    assert "cloud-provider crashed (killed by signal 9)" in ran.rows[SERVICE]["message"]


def test_corrected_preset_controllers_give_fixed(tmp_path):
    corrected = Path(__file__).with_name("corrected_presets.py")
    program = executable(tmp_path / "corrected", f'exec {sys.executable} -P {corrected} "$@"')
    ran = lastrites(tmp_path, "run", f"--subject=presets={program}", "suites/presets")
    assert {name for name, verdict in ran.verdicts.items() if verdict == "fixed"} == {
        "recreated_preset_is_not_reported_deleted[shared]",
        "stale_mark_on_a_live_preset_is_cleared",
        "deleted_preset_is_reported_on_its_clusters[standalone]",
        PRESET,
    }
    assert set(ran.verdicts.values()) == {"fixed", "pass"}
    assert ran.code == 0


def test_other_releases_and_runxfail(tmp_path):
    second_report = "node_update_during_deletion_does_not_revive_the_service"
    versions = ["--subject=cluster-api=v1.8.4", "--subject=cloud-provider=0.33.2"]
    ran = lastrites(tmp_path, "run", *versions, "--runxfail", "-k", f"{MACHINE} or {second_report}")
    assert ran.verdicts == {MACHINE: "pass", second_report: "reproduced"}
    assert ran.rows[second_report]["subject"]["version"] == "v0.33.2"
    assert ran.code == 1
    evidence = tmp_path / "results" / ran.rows[second_report]["evidence"]
    assert "no new finalizers" in (evidence / "writes.json").read_text()
    assert "SyncLoadBalancerFailed" in (evidence / "events.json").read_text()
    assert "deletionTimestamp" in (evidence / "objects.json").read_text()
    assert "Ensuring load balancer" in (evidence / "cloud-provider.log").read_text()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--subject=cluster-api=v1.99.0", "has no release v1.99.0. The nearest are:"),
        ("--subject=clusterapi=v1.8.4", "Did you mean cluster-api?"),
        ("--subject=cluster-api=1.8", "not a whole release number"),
        ("--subject=cluster-api=./nowhere", "is not a release like v1.8.4"),
        ("--subject=cluster-api", "takes a subject's name"),
        ("--subject=cluster-api=installed", "needs --backend existing"),
        ("--subject=presets=v2.27.0", "only a model of KKP v2.26.0"),
        ("--kubernetes=1.99", "has no kubernetes-server 1.99"),
        ("--kubernetes=latest", "is not a Kubernetes version"),
    ],
)
def test_bad_input_stops_with_one_message(tmp_path, option, message):
    ran = lastrites(tmp_path, "run", option, "-k", f"{MACHINE} or {PRESET}")
    assert ran.code == 4
    assert ran.output.count(message) == 1
    assert "Traceback" not in ran.output
