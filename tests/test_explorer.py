"""`lastrites explore`, as a user runs it. Each search is narrowed to a few plans, to keep CI short."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.command import LASTRITES, child_env, lastrites, pytest_in

EXAMPLE = next((Path(__file__).parents[1] / "examples").glob("*/conftest.py")).parent


def explore(folder, *args):
    ran = lastrites(folder, "explore", *args)
    found = json.loads((folder / "results" / "findings.json").read_text())
    assert (found["format"], found["errors"], found["complete"]) == (1, 0, True)
    return ran, found, {each["id"]: each for each in found["findings"]}


def test_finds_the_service_report_and_a_baseline_accepts_it(tmp_path):
    known = "service-refused-services-after-hold-restart-service"
    (tmp_path / "known.txt").write_text(known)
    ran, found, findings = explore(
        tmp_path, "service", "--faults=hold-restart,hold-call", "--baseline=known.txt", "-n2"
    )
    assert list(findings) == [known]
    assert "no new finalizers can be added" in findings[known]["summary"]
    assert (findings[known]["replays"], found["inconclusive"], ran.code) == (3, 0, 0)
    assert known in (tmp_path / "results" / "report.html").read_text()


@pytest.mark.long
def test_finds_the_preset_report_and_its_scenario_runs_as_it_stands(tmp_path):
    ran, found, findings = explore(tmp_path, "preset", "--faults=recreate-held", "--only=Preset cred", "-n1")
    finding = findings["preset-differs-cluster-after-recreate-preset"]
    assert 'presetInvalidated is ["deleted"], not unset' in finding["summary"]
    assert (found["subject"]["origin"], ran.code) == ("model", 1)
    assert "(model)" in ran.output

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    shutil.copy(tmp_path / "results" / finding["scenario"], elsewhere)
    (row,) = pytest_in(elsewhere).rows.values()
    assert row["verdict"] == "fail"
    assert "presetInvalidated" in row["found"][0]


@pytest.mark.long
def test_finds_the_machine_report_and_a_leak_that_a_later_release_mends(tmp_path):
    plans = ["--only=MachineSet workers is removed", "--only=PATCH of fakemachines (apply) is applied"]
    _, _, findings = explore(tmp_path, "machineset", "--subject=cluster-api=v1.13.6", *plans, "-n3")
    assert set(findings) == {
        "machineset-stuck-machine-after-remove-machineset",
        "machineset-leak-owned-by-machineset",
    }
    leak = findings["machineset-leak-owned-by-machineset"]
    assert {"kind": "lose-reply", "verb": "PATCH", "resource": "fakemachines"}.items() <= leak[
        "fault"
    ].items()

    scenario = tmp_path / "results" / leak["scenario"]
    mended = lastrites(tmp_path, "run", scenario, "--subject=cluster-api=v1.14.2")
    assert list(mended.verdicts.values()) == ["pass"]


@pytest.mark.long
def test_correct_operator_gives_no_finding_and_an_interrupted_search_resumes(tmp_path):
    project = Path(shutil.copytree(EXAMPLE, tmp_path / "project"))
    args = ["queue-operator", "--faults=fail,lose-reply,crash", "--budget=5", "-n2"]
    search = subprocess.Popen(
        [LASTRITES, "explore", *args],
        cwd=project,
        env=child_env(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    with search:
        search.stdout.close()  # as Ctrl-C does to `| tee`
        for line in search.stderr:
            print(line, end="")
            if line.startswith("lastrites: [2/"):
                search.send_signal(signal.SIGTERM)
    found = json.loads((project / "results" / "findings.json").read_text())
    assert (search.returncode, found["complete"]) == (130, False)
    assert 2 <= found["plans"] < 5

    other = lastrites(project, "explore", *args, "--resume", "--timeout-scale=2")
    assert (other.code, "had another workload or other options" in other.output) == (4, True)
    # What was answered is not run again, so a mark in the record of it shows in the end.
    journal = project / "results" / "search.jsonl"
    journal.write_text(journal.read_text().replace('"backend": "embedded"', '"backend": "marked"') + '{"job')
    ran, resumed, _ = explore(project, *args, "--resume")
    assert (ran.code, resumed["backend"], journal.exists()) == (0, "marked", False)
    assert [each["outcome"] for each in resumed["trials"]] == ["clean"] * 5
    assert all(each in resumed["trials"] for each in found["trials"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["machinset"], "The workloads are: "),
        ([], "Or name a workload: "),
        (["service", "--sample=one.yaml"], "not both"),
        (["service", "--changed-sample=missing.yaml"], "cannot read missing.yaml"),
        (["service", "--faults=explode"], "there is no fault 'explode'"),
        (["service", "--baseline=missing.json"], "cannot read missing.json"),
        (["service", "--subject", "cloud-provider=v0.99.0"], "has no release v0.99.0"),
        (["service", "--subject", "cloud-provider=0.3"], "not a whole release number"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, args, message):
    ran = lastrites(tmp_path, "explore", *args, "-n1")
    assert (ran.code, ran.output.count(message)) == (4, 1)
    assert "Traceback" not in ran.output
    assert not (tmp_path / "results").exists()
