"""The hardships from people's reports: each catches its flaw, and passes that flaw's correct twin."""

import pytest

from tests.own import SAMPLE_TEXT, SECRET, SPECIMEN, Project, said

# The check, the flaw, what the check must say, and the twin.
CASES = [
    ("deleted_while_unready", "DeletesWhatItNeverMade", "is terminating", "RefusesANegativePriority"),
    (
        "deleted_without_what_it_refers_to",
        "FinalizesOnlyWhenReady",
        "it has no status yet",
        "WaitsForItsSecret",
    ),
    ("deleted_after_its_spec_changed", "ForgetsItsFirstSpec", "left behind: PriorityClass", "FollowsItsSpec"),
    ("deleted_in_mid_reconcile", "GivesUpOnAStaleObject", "left behind: PriorityClass", "SharesAClass"),
    ("deleted_after_a_crash_in_mid_reconcile", "KeepsAnInventory", "left behind: PriorityClass", "Correct"),
    (
        "deleted_beside_a_namesake",
        "NamesAClassAfterIt",
        "made for the sibling: PriorityClass",
        "RemovesItsEntry",
    ),
    (
        "deleted_as_the_last_user",
        "CountsTerminatingUsers",
        "Secret key is terminating",
        "ProtectsItsSecretAndOwns",
    ),
    ("deleted_while_paused", "NeverResumes", "is terminating", "WaitsWhilePaused"),
    (
        "deleted_after_a_crash_in_mid_reconcile",
        "ReportsMuchBeforeItWorks",
        "left behind",
        "FreesWhatIsShared",
    ),
    ("deleted_after_its_spec_changed", "ServesByLabel", "is terminating", "OwnsAndWatches"),
]


def write_samples(project):
    for file, priority in (("changed.yaml", 7), ("unready.yaml", -1)):
        (project.folder / file).write_text(SAMPLE_TEXT.replace("priority: 100", f"priority: {priority}"))
    labelled = SAMPLE_TEXT.replace("  name: nightly", "  name: nightly\n  labels: {served: 'yes'}")
    (project.folder / "sample.yaml").write_text(f"{SECRET}\n---\n{labelled}")
    return {"changed_sample": "changed.yaml", "unready_sample": "unready.yaml"}


def declare(project, name, checks):
    project.declare(name, checks, command=SPECIMEN, **write_samples(project))


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    for check, flaw, _, twin in CASES:
        declare(project, flaw, ["deleted_cleanly", check])
        declare(project, twin, [check])
    return project.rows()


@pytest.mark.parametrize(("check", "flaw", "words", "twin"), CASES)
def test_only_the_hardship_shows_the_flaw(rows, check, flaw, words, twin):
    judged = [rows[each] for each in ((flaw, "deleted_cleanly"), (flaw, check), (twin, check))]
    assert [row["verdict"] for row in judged] == ["pass", "fail", "pass"], list(map(said, judged))
    assert words in said(rows[flaw, check])


def test_no_check_needs_a_longer_name_than_the_first(tmp_path):
    project, checks = Project(tmp_path), ["beside_a_sibling", "beside_a_namesake", "cleanly"]
    declare(project, "NeedsAShortName", ["leaves_no_dependents", *(f"deleted_{each}" for each in checks)])
    (tmp_path / "sample.yaml").write_text(f'{SAMPLE_TEXT}  className: "{{name}}"\n')
    rows = project.rows().values()
    assert [row["verdict"] for row in rows] == ["pass"] * 4, list(map(said, rows))


TIRES_THE_COLLECTOR = """
from lastrites.kube.kinds import CRD

def test_it(OwnsAndWatches):
    operator = OwnsAndWatches
    run, plane, sample = operator.run, operator.cluster.plane, operator.create()
    first = plane.processes["kube-controller-manager"]

    def is_replaced():
        return plane.processes["kube-controller-manager"] is not first

    def is_watching():
        return "queues" in plane.proxy.watched_by("kube-controller-manager")

    for number in range(8):  # after the third, it waits over 3 s
        assert run.waiter.until(is_watching, 60)
        if not is_replaced():
            change = {"spec": {"names": {"shortNames": [f"q{number}"]}}}
            plane.api.patch(CRD, "queues.batch.example.com", change)
            run.waiter.until(lambda: is_replaced() or not is_watching(), 10)
    assert is_replaced()
    sample.delete(propagation="Orphan")
    eventually(sample.gone, seconds=20)
"""


def test_a_collector_that_a_changing_crd_has_put_to_sleep_is_replaced(tmp_path):
    project = Project(tmp_path)
    declare(project, "OwnsAndWatches", [])
    project.add("test_it.py", TIRES_THE_COLLECTOR)
    (row,) = project.rows("test_it.py::test_it").values()
    assert row["verdict"] == "pass", said(row)


@pytest.mark.long
@pytest.mark.parametrize("twin", [each[-1] for each in CASES])
def test_a_twin_passes_everything(tmp_path, twin):
    project = Project(tmp_path)
    declare(project, twin, [])
    assert {row["verdict"] for row in project.rows().values()} <= {"pass", "skipped"}
