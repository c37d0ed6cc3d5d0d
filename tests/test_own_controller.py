"""A user's own controller, in a folder of its own, held to the deletion contract."""

import json
import os
from contextlib import closing

import pytest

from lastrites.environment.environment import Environment
from lastrites.host.process import Process
from lastrites.kube.kinds import CRD
from lastrites.kube.manifests import load_manifests
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES
from tests.command import executable
from tests.own import CRD_TEXT, EXAMPLE, SAMPLE_TEXT, SECRET, STAND_IN, Project

CHECKS = [
    "deleted_cleanly",
    "deleted_before_its_first_reconcile",
    "deleted_while_the_controller_is_down",
    "deleted_while_a_foreign_finalizer_holds_it",
    "deleted_with_its_namespace",
    "recreated_under_the_same_name",
    "leaves_no_dependents",
    "deleted_while_its_clean_up_fails",
    "deleted_beside_a_sibling",
    "deleted_after_what_it_refers_to",
    "deleted_with_the_orphan_policy",
]
# Each flaw, the check that is there to catch it, and what that check must say.
FLAWS = {
    "never-lets-go": ("deleted_cleanly", "is terminating, with finalizers batch.example.com/stand-in"),
    "leaks": ("deleted_cleanly", "left behind: PriorityClass"),
    "works-before-its-finalizer": ("deleted_before_its_first_reconcile", "left behind: PriorityClass"),
    "cleans-up-on-the-event": ("deleted_while_the_controller_is_down", "left behind: PriorityClass"),
    "wipes-all-finalizers": ("deleted_while_a_foreign_finalizer_holds_it", "is gone"),
    "adds-its-finalizer-again": ("deleted_while_a_foreign_finalizer_holds_it", "no new finalizers"),
    "writes-a-farewell": ("deleted_with_its_namespace", "is terminating"),
    "trusts-a-conflict": ("recreated_under_the_same_name", "its own dependents: 1 PriorityClass"),
    "relies-on-a-dependent": ("leaves_no_dependents", "left behind: PriorityClass"),
    "lets-go-first": ("deleted_cleanly", "was deleted only after Queue sample-"),
    "deletes-the-secret": ("deleted_cleanly", "Secret key is gone"),
    "pins-the-secret": ("deleted_cleanly", "Secret key is terminating, with finalizers batch.example.com"),
    "ignores-a-failure": ("deleted_while_its_clean_up_fails", "refused by lastrites itself"),
    "deletes-every-class": ("deleted_beside_a_sibling", "made for the sibling: PriorityClass"),
    "needs-the-secret": ("deleted_after_what_it_refers_to", "is terminating"),
    "adopts-orphans": ("deleted_with_the_orphan_policy", "was given its deleted owner again"),
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """One run of every stand-in, by subject and check."""
    project = Project(tmp_path_factory.mktemp("project"))
    crd, sample = CRD_TEXT, SAMPLE_TEXT
    for flaw, (check, _) in FLAWS.items():
        project.declare(flaw, dict.fromkeys(["deleted_cleanly", check]))
    project.declare("correct", CHECKS)
    project.declare("needs-no-finalizer", CHECKS[:3], ready="watching as")
    project.declare("keeps-on-purpose", ["deleted_cleanly"], flags="leaks", keeps="PriorityClass")
    project.declare("does-nothing", ["deleted_before_its_first_reconcile"])
    project.declare("reports-an-error", ["deleted_cleanly"], timeout_seconds=1)
    project.declare("shares-and-beats", ["deleted_cleanly"])
    for name, mode, check, class_name in [
        ("leaks-what-the-spec-names", "leaks", "deleted_cleanly", "gold"),
        ("one-class-for-two", "correct", "deleted_beside_a_sibling", "gold"),
        ("a-class-each", "correct", "deleted_beside_a_sibling", "{name}"),
    ]:
        (project.folder / f"{name}.yaml").write_text(f"{sample}  className: {class_name}\n")
        project.declare(name, [check], flags=mode, sample=f"{name}.yaml")
    project.declare(
        "behind-a-web-proxy",
        ["deleted_cleanly"],
        env={"HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "corp.example"},
    )
    project.declare("replaced", ["deleted_cleanly"], command="./not-built", flags="--first")
    build = executable(project.folder / "other-build", f'exec {" ".join(STAND_IN)} "$@"')

    (project.folder / "misspelt.yaml").write_text(f"# two lines\n# of comments\n{sample}  priorty: 3\n")
    project.declare("misspelt-sample", ["deleted_cleanly"], sample="misspelt.yaml")
    (project.folder / "refused.yaml").write_text(crd.replace("plural: queues", "plural: lines"))
    project.declare("refused-crd", ["deleted_cleanly"], crds="refused.yaml")

    wide = crd.replace("Namespaced", "Cluster").replace("Queue", "Pool").replace("queues", "pools")
    (project.folder / "pool.yaml").write_text("\n---\n".join([wide, sample.replace("Queue", "Pool"), SECRET]))
    env = {"KIND": "Pool", "HOME_NAMESPACE": "{namespace}"}
    project.declare("cluster-wide", CHECKS[4:7], crds=[], sample="pool.yaml", env=env)

    return project.rows(f"--subject=replaced={build}@v1.2.3", "--subject-flags=replaced=--second")


def verdicts(rows, subject):
    return {check: row["verdict"] for (name, check), row in rows.items() if name == subject}


def test_a_correct_controller_passes_every_check(rows):
    assert verdicts(rows, "correct") == dict.fromkeys(CHECKS, "pass")
    assert rows["correct", "deleted_cleanly"]["subject"]["origin"] == "custom"


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_flaw_is_caught_by_its_check_though_the_plain_life_cycle_may_pass(rows, flaw):
    check, complaint = FLAWS[flaw]
    assert verdicts(rows, flaw) == {"deleted_cleanly": "pass", check: "fail"}
    assert complaint in "\n".join(rows[flaw, check]["found"])


def test_a_failed_row_explains_what_is_terminating_and_other_rows_have_no_explanation(rows):
    why = rows["never-lets-go", "deleted_cleanly"]["why"]
    assert why[-2].startswith("Root cause: Queue/sample-")
    assert why[-1].startswith("  the finalizer batch.example.com/stand-in (set by ")
    assert not any("canary" in line for line in why)
    assert "why" not in rows["leaks", "deleted_cleanly"] | rows["correct", "deleted_cleanly"]


def test_a_controller_needs_no_finalizer_if_it_owns_all_that_it_makes(rows):
    assert verdicts(rows, "needs-no-finalizer") == dict.fromkeys(CHECKS[:3], "pass")


def test_a_kind_that_is_declared_as_kept_is_no_leak(rows):
    assert verdicts(rows, "keeps-on-purpose") == {"deleted_cleanly": "pass"}


def test_a_controller_that_does_nothing_does_not_pass(rows):
    row = rows["does-nothing", "deleted_before_its_first_reconcile"]
    assert row["verdict"] == "error"
    assert "does-nothing wrote nothing for it" in row["message"]


def test_a_sample_that_reports_an_error_gives_no_verdict_but_its_conditions(rows):
    row = rows["reports-an-error", "deleted_cleanly"]
    assert row["verdict"] == "error"
    assert "reports Ready=False: NoBroker: nobody answers" in row["message"]


def test_a_heartbeat_is_no_obstacle_and_what_all_samples_share_is_no_leak(rows):
    assert verdicts(rows, "shares-and-beats") == {"deleted_cleanly": "pass"}


def test_what_the_spec_names_is_a_leak_though_every_sample_would_share_it(rows):
    assert (
        "left behind: PriorityClass gold exists"
        in rows["leaks-what-the-spec-names", "deleted_cleanly"]["found"]
    )


def test_siblings_that_name_one_dependent_cannot_be_judged_until_the_name_has_a_placeholder(rows):
    row = rows["one-class-for-two", "deleted_beside_a_sibling"]
    assert row["verdict"] == "skipped"
    assert "Both name PriorityClass gold" in row["message"]
    assert verdicts(rows, "a-class-each") == {"deleted_beside_a_sibling": "pass"}


def test_a_web_proxy_does_not_catch_the_subjects_calls_to_the_harness(rows):
    assert verdicts(rows, "behind-a-web-proxy") == {"deleted_cleanly": "pass"}


def test_a_pass_says_what_it_tested(rows):
    sample = rows["shares-and-beats", "deleted_cleanly"]["sample"]
    assert (sample["kind"], sample["state"]) == ("Queue", "phase=Ready")
    assert [each.split()[0] for each in sample["dependents"][:2]] == ["ConfigMap", "PriorityClass"]
    assert sample["dependents"][2:] == ["PriorityClass for-everyone (shared by all samples)"]


def test_a_failure_never_blames_the_finalizer_that_the_check_added(rows):
    row = rows["adds-its-finalizer-again", "deleted_while_a_foreign_finalizer_holds_it"]
    assert "lastrites.example/hold" not in "\n".join(row.get("why", []))


def test_a_cluster_wide_sample_skips_only_the_namespace_check(rows):
    assert list(verdicts(rows, "cluster-wide").values()) == ["skipped", "pass", "pass"]


def test_the_samples_companions_are_created_and_their_secrets_hidden(rows):
    row = rows["cluster-wide", "leaves_no_dependents"]
    objects = (row["folder"] / "results" / row["evidence"] / "objects.json").read_text()
    assert '"kind": "Secret"' in objects
    assert '"data": "[redacted]"' in objects


def test_an_executable_replaces_the_command_and_gets_all_flags(rows):
    row = rows["replaced", "deleted_cleanly"]
    assert (row["verdict"], row["subject"]["version"]) == ("pass", "v1.2.3")
    log = (row["folder"] / "results" / row["evidence"] / "replaced.log").read_text()
    assert "watching as --first --second" in log


@pytest.mark.parametrize(
    ("subject", "place", "reason"),
    [
        ("misspelt-sample", "misspelt.yaml:3: ", 'unknown field "spec.priorty"'),
        ("refused-crd", "refused.yaml:1: ", "must be spec.names.plural"),
    ],
)
def test_a_refused_object_names_its_file_its_line_and_the_servers_reason(rows, subject, place, reason):
    row = rows[subject, "deleted_cleanly"]
    assert row["verdict"] == "error"
    assert place in row["message"]
    assert reason in row["message"]


def test_an_installed_controller_is_judged_by_its_effects(tmp_path):
    """It leaves no mark on the sample and its writes are not seen, so its dependents are searched for."""
    with closing(Environment(Settings())) as environment:
        environment.prepare([KUBERNETES])
        plane = environment.plane()
        plane.install_crds(load_manifests(EXAMPLE / "crd.yaml"))
        plane.api.patch(CRD, "queues.batch.example.com", {"metadata": {"labels": None}})  # not ours now
        plane.await_builtin_controllers()
        env = os.environ | {"KUBECONFIG": str(plane.kubeconfig)}
        running = Process("installed", [*STAND_IN, "needs-no-finalizer"], env=env)
        project = Project(tmp_path)
        project.declare("mine", ["deleted_cleanly", "deleted_while_the_controller_is_down"], command="absent")
        try:
            ran = project.run(
                "--backend=existing", f"--kubeconfig={plane.kubeconfig}", "--subject=mine=installed"
            )
        finally:
            running.kill()
    assert ran.verdicts == {"deleted_cleanly": "pass", "deleted_while_the_controller_is_down": "skipped"}
    row = ran.rows["deleted_cleanly"]
    assert row["subject"]["origin"] == "installed"
    timeline = json.loads((tmp_path / "results" / row["evidence"] / "timeline.json").read_text())
    assert "ConfigMap" in [each["key"]["kind"] for each in timeline["entries"] if each.get("deleted")]


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        ({"command": "./bin/manager"}, [], "./bin/manager is not an executable in"),
        ({"sample": "missing.yaml"}, [], "missing.yaml: No such file"),
        ({"crds": "sample.yaml"}, [], "sample.yaml:1: crds= takes only CustomResourceDefinitions"),
        ({}, ["--subject=mine=v1.0.0"], "mine has no release v1.0.0"),
    ],
)
def test_a_bad_declaration_stops_the_run_with_its_cause(tmp_path, arguments, options, complaint):
    project = Project(tmp_path)
    project.declare("mine", CHECKS, **arguments)
    ran = project.run(*options)
    assert (ran.code, "Traceback" in ran.output) == (4, False)
    assert complaint in ran.output


def test_a_contract_about_an_undeclared_subject_lists_the_declared_ones(tmp_path):
    project = Project(tmp_path)
    project.declare("mine", [])
    project.add("test_it.py", "class TestOther(DeletionContract):\n    subject = 'mien'")
    ran = project.run()
    assert ran.code != 0
    assert "TestOther.subject must be a name given to declare_subject. Declared so far: mine" in ran.output
