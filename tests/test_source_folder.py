"""Trying a fix: a real checkout of cloud-provider, a real fix in it, and the documented `git bisect run`."""

import shutil
from types import SimpleNamespace

import pytest

from lastrites.host import go
from lastrites.plugin.git_bisect import ABORT, NEW, OLD, SKIP, exit_code
from subjects.cloud_provider.build import DEFAULT, MODULE
from tests.command import LASTRITES, execute, lastrites

SCENARIO = "annotating_a_terminating_service_does_not_revive_it"
CONTROLLER = "controllers/service/controller.go"
DECISION = "if !wantsLoadBalancer(service) || needsCleanup(service) {"
FIXED = DECISION.replace(" {", " || service.DeletionTimestamp != nil {")


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout"
    shutil.copytree(go.download(MODULE, DEFAULT), folder, copy_function=shutil.copyfile)
    for each in (folder, *folder.rglob("*/")):
        each.chmod(0o755)  # Go keeps its modules read-only
    return folder


def git(folder, *args):
    ran = execute(folder, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *args)
    assert ran.code == 0
    return ran.output


@pytest.mark.long
def test_a_fix_is_seen_and_git_bisect_finds_it(checkout, tmp_path):
    original = (checkout / CONTROLLER).read_text()
    assert original.count(DECISION) == 1
    git(checkout, "init", "--quiet")
    for title, decision in [
        ("Release", DECISION),
        ("Change nothing", DECISION),
        ("Break the build", DECISION.replace("needsCleanup", "misspelt")),
        ("Mend the build", DECISION),
        ("Leave terminating Services alone", FIXED),
    ]:
        (checkout / CONTROLLER).write_text(original.replace(DECISION, decision))
        git(checkout, "add", "--all")
        git(checkout, "commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message", title)
    selection = ["-k", SCENARIO, "--results", tmp_path / "results"]

    flags = "--subject-flags=cloud-provider=-v=4"
    ran = lastrites(tmp_path, "run", *selection, "--subject", "cloud-provider=./my checkout", flags)
    assert (ran.code, ran.verdicts) == (0, {SCENARIO: "fixed"})
    row = ran.rows[SCENARIO]
    assert (row["subject"]["origin"], row["subject"]["flags"]) == ("custom", ["-v=4"])
    log = tmp_path / "results" / row["evidence"] / "cloud-provider.log"
    assert "Finished syncing service" in log.read_text()  # which is logged only from -v=4
    assert git(checkout, "status", "--porcelain") == ""

    git(checkout, "bisect", "start", "--term-old=affected", "--term-new=fixed", "HEAD", "HEAD~4")
    recipe = [LASTRITES, "run", "--git-bisect=fix", "--subject=cloud-provider=.", *selection]
    said = git(checkout, "bisect", "run", *recipe)
    assert "undefined: misspelt" in said
    assert "1 scenario: 1 reproduced" in said
    steps = [line for line in git(checkout, "bisect", "log").splitlines() if line.startswith("# ")]
    assert any(each.startswith("# skip:") and each.endswith("Break the build") for each in steps)
    assert steps[-1].startswith("# first fixed commit:")
    assert steps[-1].endswith("Leave terminating Services alone")


@pytest.mark.parametrize(
    ("outcomes", "bug", "seeking_bug", "seeking_fix"),
    [
        (["right"], {"url": "known"}, OLD, NEW),
        (["symptom"], {"url": "known"}, NEW, OLD),
        (["right", "broken", "symptom"], {"url": "known"}, NEW, OLD),
        (["wrong"], None, NEW, OLD),
        (["wrong"], {"url": "known"}, SKIP, SKIP),
        (["right", "broken"], {"url": "known"}, SKIP, SKIP),
        (["inapplicable"], None, SKIP, SKIP),
        ([], None, ABORT, ABORT),
    ],
)
def test_only_a_clear_outcome_judges_a_commit(outcomes, bug, seeking_bug, seeking_fix):
    rows = [SimpleNamespace(outcome=each, bug=bug, stopped_with=0) for each in outcomes]
    assert (exit_code(rows, 1, sought="bug"), exit_code(rows, 1, sought="fix")) == (seeking_bug, seeking_fix)


@pytest.mark.parametrize("mistake", ["--subject=cloud-provider=./nowhere", "--subject=cloud-provider=."])
def test_a_mistake_stops_the_bisection(tmp_path, mistake):
    ran = lastrites(tmp_path, "run", "--git-bisect=bug", "-k", SCENARIO, mistake)
    assert ran.code == ABORT
    assert "source folder" in ran.output
