"""No false pass and no false alarm: flaws that are easy to excuse, beside habits that are easy to accuse."""

import pytest

from lastrites.facts.entries import Life, left_in
from lastrites.history.entries import Key, Revision
from tests.own import CRD_TEXT, SAMPLE_TEXT, SPECIMEN, Project, said

CLEANLY, DOWN, OUTAGE = (
    "deleted_cleanly",
    "deleted_while_the_controller_is_down",
    "deleted_while_its_clean_up_fails",
)
RECREATED, FOREGROUND = "recreated_under_the_same_name", "leaves_no_dependents"
POD = "{spec: {restartPolicy: Never, containers: [{name: work, image: example.com/work}]}}"
LABELLED = "{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {queues: served}}}"
PARENT = SAMPLE_TEXT.replace("nightly", "parent") + "status: {capacity: 3}"

# The specimen, the check, its verdict, and what it must say.
CASES = [
    ("LogsOneError", CLEANLY, "pass", ""),
    ("ComplainsOfOurProbes", CLEANLY, "pass", ""),
    ("FailsEveryReconcile", CLEANLY, "error", "/templates/queue.conf"),
    ("FailsEveryReconcile", DOWN, "error", "/templates/queue.conf"),
    ("QuotesItsPassword", CLEANLY, "error", "the password [redacted] is refused"),
    ("QuotesItsPassword", DOWN, "error", "the password [redacted] is refused"),
    ("FailsWithLongPauses", CLEANLY, "error", "will retry in 10m"),
    ("FailsAndOnlyWarns", CLEANLY, "error", "NoTemplate: none is there"),
    ("WarnsUntilItsRecorderIsMuted", CLEANLY, "error", "NoTemplate: none is there"),
    ("FailsInSilence", CLEANLY, "error", "it keeps failing: FailsInSilence: patch priorityclasses"),
    ("SaysReadyAndKeepsFailing", CLEANLY, "error", "/templates/queue.conf"),
    ("FallsBackToPending", CLEANLY, "error", "phase=Pending"),
    ("TakesManySlowSteps", CLEANLY, "error", "If it needs longer, raise timeout-seconds"),
    ("FailsBesideItsPod", CLEANLY, "error", "give --reconciled TEST"),  # and not its failure
    ("NeverComesToWork", CLEANLY, "error", 'no matches for kind \\"Certificate'),
    ("NeverComesToWorkForAFinalizer", CLEANLY, "error", "may not be at work"),
    ("SharesAClass", CLEANLY, "pass", ""),
    ("SharesAClassAndServesOneQueue", CLEANLY, "error", "whether all samples share PriorityClass"),
    ("SharesAFamily", DOWN, "pass", ""),
    ("SharesAFamilyAndForgets", DOWN, "fail", "left behind: ConfigMap"),
    ("LeaksBesideWhatOnlyTheFirstGets", CLEANLY, "fail", "left behind: ConfigMap"),
    ("LeaksWhatTheNextOneNeeds", CLEANLY, "fail", "left behind: ConfigMap lock"),
    ("ReportsOnATimer", CLEANLY, "pass", ""),
    ("ServesItsOwnQueueLate", CLEANLY, "pass", ""),
    ("SharesOneAndLeaksOne", CLEANLY, "fail", "left behind: PriorityClass"),
    ("SharesOneAndLeaksANamedOne", CLEANLY, "fail", "left behind: PriorityClass sample-"),
    ("LeaksUnderAnyName", CLEANLY, "fail", "left behind: ConfigMap qqqqqqqqq exists"),
    ("SharesFromItsFirstCleanUp", CLEANLY, "pass", ""),
    ("LeaksATombstone", CLEANLY, "fail", "left behind: ConfigMap"),
    ("FreesWhatIsShared", DOWN, "pass", ""),
    ("FreesWhatIsSharedOnTheEvent", CLEANLY, "pass", ""),
    ("FreesWhatIsSharedOnTheEvent", DOWN, "fail", "left behind: ConfigMap settings"),
    ("FreesWhatIsSharedLate", CLEANLY, "pass", ""),
    ("FreesWhatIsSharedLate", DOWN, "fail", "left behind: ConfigMap settings"),
    ("LetsGoWhilePaused", "deleted_while_paused", "pass", "that is deleted leaves PriorityClass"),
    ("WaitsForASlowDependent", "deleted_while_paused", "pass", ""),
    ("RemovesItsEntry", CLEANLY, "pass", ""),
    ("NotesTheLastOne", CLEANLY, "pass", ""),
    ("KeepsItsEntry", CLEANLY, "fail", "in ConfigMap registry, at data.sample-"),
    ("KeepsAHashedEntry", CLEANLY, "fail", "in ConfigMap registry, at data"),
    ("RetriesInItsClient", OUTAGE, "pass", ""),
    ("IgnoresWhatItsClientGaveUp", OUTAGE, "fail", "left behind: PriorityClass"),
    ("RetriesInTenMinutes", OUTAGE, "pass", "put off its next try, so it was restarted"),
    (
        "NeverSaysWhenItRetries",
        OUTAGE,
        "error",
        "cannot tell whether NeverSaysWhenItRetries ever tries again",
    ),
    ("OwnsAndWatches", FOREGROUND, "pass", ""),
    ("MakesItsDependentsAgain", FOREGROUND, "fail", "was made again"),
    ("MakesThemAgainWithoutWatchingThem", FOREGROUND, "fail", "was made again"),
    ("ReusesItsResult", RECREATED, "pass", ""),
    ("ReusesAndTrustsAName", RECREATED, "fail", "lacks a ConfigMap"),
    ("ReadsItsReferentsStatus", CLEANLY, "pass", ""),
    ("ServesOnlyALabelledNamespace", "deleted_beside_a_namesake", "pass", ""),
]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    (project.folder / "with-parent.yaml").write_text(f"{PARENT}\n---\n{SAMPLE_TEXT}")
    admitted = SAMPLE_TEXT.replace("metadata:", "metadata:\n  finalizers: [batch.example.com/specimen]")
    (project.folder / "admitted.yaml").write_text(admitted)
    project.add("labelled.yaml", f"{LABELLED}\n---\n{SAMPLE_TEXT}")
    for name in dict.fromkeys(each[0] for each in CASES):
        more = {"keeps": "Secret"} if name.startswith("Reuses") else {}
        more |= {"sample": "with-parent.yaml"} if name == "ReadsItsReferentsStatus" else {}
        more |= {"sample": "admitted.yaml"} if name == "NeverComesToWorkForAFinalizer" else {}
        more |= {"sample": "labelled.yaml"} if name == "ServesOnlyALabelledNamespace" else {}
        more |= (
            {"retry_seconds": 2, "timeout_seconds": 5}
            if name in ("FailsInSilence", "FreesWhatIsSharedLate")
            else {}
        )
        more |= {"retry_seconds": 2, "timeout_seconds": 15} if name == "ReportsOnATimer" else {}
        project.declare(name, [each[1] for each in CASES if each[0] == name], command=SPECIMEN, **more)
    return project.rows()


@pytest.mark.parametrize(("specimen", "check", "verdict", "words"), CASES)
def test_verdict(rows, specimen, check, verdict, words):
    row = rows[specimen, check]
    assert (row["verdict"], words in said(row)) == (verdict, True), said(row)


@pytest.mark.parametrize("specimen", ["SharesOneAndLeaksOne", "SharesOneAndLeaksANamedOne"])
def test_of_two_objects_that_look_alike_only_the_leak_is_named(rows, specimen):
    row = rows[specimen, CLEANLY]
    (leak,) = [each for each in row["found"] if each.startswith("left behind")]
    (shared,) = [each for each in row["sample"]["dependents"] if each.endswith("(shared by all samples)")]
    assert shared.split()[1] not in leak


def test_a_slow_clean_up_is_not_taken_for_a_pause(rows):
    assert "resumed" not in said(rows["WaitsForASlowDependent", "deleted_while_paused"])


def test_a_job_in_the_sample_keeps_running_and_a_pass_on_one_that_has_finished_says_so(tmp_path):
    project = Project(tmp_path)
    field = "job: {type: object, x-kubernetes-preserve-unknown-fields: true}, priority:"
    (tmp_path / "crd.yaml").write_text(CRD_TEXT.replace("priority:", field))
    for name, size in ("batch", "completions: 1, "), ("step", ""):
        project.add(f"{name}.yaml", f"{SAMPLE_TEXT}  job: {{{size}template: {POD}}}")
        more = {"flags": ["RunsItsJobAgainUntilItHasFinished"], "full_cluster": True, "timeout_seconds": 10}
        more |= {"reconciled": "status.phase=Succeeded"} if name == "step" else {}
        project.declare(f"a-{name}", [FOREGROUND], command=SPECIMEN, sample=f"{name}.yaml", **more)
    batch, step = project.rows().values()
    assert (batch["verdict"], "was made again" in said(batch)) == ("fail", True), said(batch)
    assert step["verdict"] == "pass", said(step)
    assert "lastrites.example/keep-running" in " ".join(step["untested"])


@pytest.mark.long
def test_claims_that_a_stateful_set_leaves_come_with_their_own_cure(tmp_path):
    project = Project(tmp_path)
    project.declare("LeavesItsClaims", [CLEANLY], command=SPECIMEN, full_cluster=True)
    [row] = project.rows().values()
    assert "left behind: PersistentVolumeClaim data-sample-" in said(row)
    assert "--keeps PersistentVolumeClaim" in row["cure"]


def test_what_a_referent_owns_is_not_the_samples_when_its_name_has_been_used_before(tmp_path):
    project = Project(tmp_path)
    job = f"{{apiVersion: batch/v1, kind: Job, metadata: {{name: '{{name}}'}}, spec: {{template: {POD}}}}}"
    project.add("with-job.yaml", f"{job}\n---\n{SAMPLE_TEXT}")
    project.declare("Correct", ["deleted_beside_a_namesake"], command=SPECIMEN, sample="with-job.yaml")
    [row] = project.rows().values()
    assert row["verdict"] == "pass", said(row)


def test_an_entry_is_found_in_an_object_as_large_as_a_crd():
    key, words = Key("main", "", "ConfigMap", "shop", "registry"), " ".join(map(str, range(100_000)))

    def look(key, moment):
        entries = {f"hash-{each}": "" for each in range(0, moment, 10)}
        return Revision(key, {"metadata": {}, "data": {"text": words} | entries})

    sample, other = (
        Life(key._replace(name=name), name, began, began + 1, began + 2)
        for name, began in (("x1", 0), ("x2", 10))
    )
    assert left_in(look, key, sample, other).name == "leaked"


@pytest.mark.long
def test_a_pod_that_cannot_start_is_quoted_with_its_warning(tmp_path):
    project = Project(tmp_path)
    project.declare("MountsOneClaimOnTwoNodes", [CLEANLY], command=SPECIMEN, full_cluster=True)
    [row] = project.rows().values()
    assert (row["verdict"], "is Pending: Multi-Attach error" in said(row)) == ("error", True), said(row)
    assert "No image runs" not in said(row)
