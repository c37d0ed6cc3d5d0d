"""The faults that docs/reported-bugs.md calls rebuilt, apart from those that are specimens already."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.own import SAMPLE_TEXT, Project, said

pytestmark = pytest.mark.long

REPORTED = [sys.executable, str(Path(__file__).parent / "own" / "reported.py")]
CLEANLY, NAMESPACE, UPGRADE = "deleted_cleanly", "deleted_with_its_namespace", "deleted_after_an_upgrade"
# The fault, the check that must fail, and what it must say.
CASES = [
    ("SavesItsFinalizerLast", "deleted_before_its_first_reconcile", "left behind: PriorityClass"),
    ("TakesAnyRunForTheFinalizers", "deleted_in_mid_reconcile", "left behind: PriorityClass"),
    ("ValidatesBeforeItFinalizes", "deleted_while_unready", "is terminating"),
    ("ActsAsAnAccount", NAMESPACE, "no ServiceAccount to act as"),
    ("ActsAsAnAccount", "deleted_without_what_it_refers_to", "no ServiceAccount to act as"),
    ("ServesBeforeItFinalizes", NAMESPACE, "is being terminated"),
    ("ForgetsTheProject", "deleted_as_the_last_user", "Queue project is terminating"),
    ("GuardsItsSourceUntilReady", "deleted_as_the_last_user", "Secret key is terminating"),
    ("CountsWhatItsUsersOwn", "deleted_as_the_last_user", "no Secret to sign in with"),
    ("DeletesByTheInstanceLabel", CLEANLY, "PriorityClass of-a-release"),
    ("DroppedItsFinalizer", UPGRADE, "is terminating"),
    ("SkipsOlderObjects", UPGRADE, "is terminating"),
]
FAULTS = list(dict.fromkeys(each[0] for each in CASES))
REFERENTS = {
    "ActsAsAnAccount": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}",
    "ForgetsTheProject": """{apiVersion: batch.example.com/v1, kind: Queue, spec: {},
        metadata: {name: project, finalizers: [batch.example.com/in-use]}}""",
    "DeletesByTheInstanceLabel": """{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1,
        metadata: {name: of-a-release, labels: {app.kubernetes.io/instance: "{name}"}}}""",
}
RELEASES_BEFORE = {"DroppedItsFinalizer": "StillHadItsFinalizer", "SkipsOlderObjects": "MadeOlderObjects"}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    project.add("unready.yaml", SAMPLE_TEXT.replace("priority: 100", "priority: -1"))
    for name in FAULTS:
        options = {"unready_sample": "unready.yaml"}
        if referent := REFERENTS.get(name):
            project.add(f"{name}.yaml", f"{referent}\n---\n{SAMPLE_TEXT}")
            options["sample"] = f"{name}.yaml"
        if old := RELEASES_BEFORE.get(name):
            project.add(f"{old}.toml", f"flags = {old!r}\nrun = {shlex.join(REPORTED)!r}")
            options["upgrade_from"] = f"{old}.toml"
        checks = dict.fromkeys([CLEANLY, *(each[1] for each in CASES if each[0] == name)])
        project.declare(name, checks, command=REPORTED, **options)
    return project.rows()


@pytest.mark.parametrize(("fault", "check", "words"), CASES)
def test_the_check_catches_the_fault(rows, fault, check, words):
    row = rows[fault, check]
    assert (row["verdict"], words in said(row)) == ("fail", True), said(row)


@pytest.mark.parametrize("fault", dict.fromkeys(each[0] for each in CASES if each[1] != CLEANLY))
def test_a_plain_deletion_does_not_show_it(rows, fault):
    assert rows[fault, CLEANLY]["verdict"] == "pass", said(rows[fault, CLEANLY])
