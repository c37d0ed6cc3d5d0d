"""What a run prints."""

import re
import sys
from xml.etree import ElementTree

import pexpect
import pytest

from lastrites.results.junit import write_junit
from lastrites.results.result import Result
from lastrites.results.summary import summary
from lastrites.results.terminal import legible
from tests.command import child_env, lastrites, pytest_in
from tests.test_report import row, save
from tests.without_cluster import project

SCENARIOS = """
from lastrites import known_bug
from lastrites.history.conditions import Fact
from lastrites.scenario.outcomes import Symptom

def test_passes(red): pass

@known_bug("https://example.com/bug")
def test_reproduces(red): raise Symptom("the right state", [Fact("one → two"), Fact("Zoë")])

def test_fails(blue): raise Symptom("another state", [Fact("three")])
"""


@pytest.fixture
def folder(tmp_path):
    return project(tmp_path, SCENARIOS)


def test_only_a_failure_is_told_in_full_and_in_any_locale(folder):
    said = pytest_in(folder, PYTHONIOENCODING="ascii").output
    assert "https://example.com/bug\n             one -> two; Zo\\xeb\n" in said
    assert "expected: the right state" not in said
    assert "expected: another state" in said
    assert not re.search("[\x1b\r]", said)


@pytest.mark.parametrize("args", [["-v"], ["-k", "reproduces"]])
def test_the_rest_is_told_in_full_on_request(folder, args):
    assert "expected: the right state" in pytest_in(folder, *args).output


def test_a_terminal_gets_colour_and_a_bar(folder):
    env = child_env(TERM="xterm", NO_COLOR="")
    said = pexpect.run(f"{sys.executable} -m pytest", cwd=folder, env=env, encoding="utf-8", timeout=300)
    assert re.findall(r"\[#+\.*\] (\d)/3", said)[-1] == "3"
    assert "\x1b[32m  pass       passes" in said
    assert "%]" not in said


def test_a_pass_says_what_it_tested():
    result = Result.from_json(row("pass", sample={"kind": "Job", "name": "web", "state": "Ready"}))
    for in_full in (False, True):
        lines = [line.strip() for line, _ in summary([result], in_full=in_full)]
        assert "tested: Job web (Ready), with no dependents" in lines


def test_a_report_is_told_in_any_locale(tmp_path):
    folders = [save(tmp_path / "new", row("fail")), "--baseline", save(tmp_path / "old", row("pass"))]
    assert "pass -> fail" in lastrites(tmp_path, "report", *folders, PYTHONIOENCODING="latin-1").output


def test_a_failure_reads_like_a_bug_report():
    said = {"done": ["it is made"], "step": "it goes", "expected": "none", "found": ["one", "a 403"]}
    result = Result.from_json(row("fail", claim="It must go.", causes=["a 403"], cure="Allow it.", **said))
    assert [line.strip() for line, _ in summary([result], in_full=False)][2:-1] == [
        "claim: It must go.",
        "done: it is made",
        "step: it goes",
        "expected: none",
        "found: one",
        "likely cause: a 403",
        "usual cure: Allow it.",
    ]


def test_what_a_plain_deletion_shows_too_is_told_once():
    def failure(scenario, *kinds):
        problems = [{"name": "leaked", "kind": each, "object": "it"} for each in kinds]
        return Result.from_json(row("fail", problems=problems, cure="Mend it.") | {"scenario": scenario})

    rows = [failure("deleted_cleanly", "Role"), failure("same", "Role"), failure("worse", "Role", "Secret")]
    lines = [line.strip() for line, _ in summary(rows, in_full=False)]
    assert lines[lines.index("fail       same") + 1] == "as in deleted_cleanly, so mend that first"
    assert lines.count("usual cure: Mend it.") == 2


def test_an_error_that_each_worker_meets_is_told_once_for_each_sample_file():
    def error(scenario):
        return Result.from_json(row("error", message=f"not ready\n{scenario}\nhint") | {"scenario": scenario})

    rows = [error("one[a]"), error("two[a]"), error("one[b]")]
    for in_full, times in ((False, 2), (True, 3)):
        assert [line.strip() for line, _ in summary(rows, in_full=in_full)].count("hint") == times


def test_a_warning_that_many_have_is_told_once():
    rows = [
        Result.from_json(row("pass", warnings=["mind"] * (it != "d")) | {"scenario": it}) for it in "abcd"
    ]
    assert [line for line, _ in summary(rows, in_full=False) if "mind" in line] == [
        "  warning for 3 of these: mind"
    ]


def test_of_many_steps_the_last_are_told():
    result = Result.from_json(row("fail", done=list("abcdefg"), expected="none"))

    def steps(**how):
        return [line.split("done: ")[1] for line, _ in summary([result], **how) if "done: " in line]

    assert steps(in_full=False) == ["3 earlier steps, which -v shows", *"defg"]
    assert steps(in_full=True) == list("abcdefg")


def test_a_run_ends_with_what_was_not_tested_and_each_reason_once():
    rows = [
        row("skipped", scenario="a", message="give --changed-sample"),
        row("pass", scenario="b", untested=["it made nothing"]),
        *(row("skipped", scenario=f"c[{it}]", message="give --changed-sample") for it in "xy"),
        row("pass", scenario="d"),
    ]
    lines = [line.strip() for line, _ in summary(list(map(Result.from_json, rows)), in_full=False)]
    assert lines[-6:-1] == ["Not tested", "a, c", "give --changed-sample", "b", "it made nothing"]
    assert lines.count("give --changed-sample") == 1


def test_a_long_list_of_dependents_says_how_to_see_the_rest():
    result = Result.from_json(
        row("pass", sample={"kind": "Job", "dependents": [f"Pod p{n}" for n in range(99)]})
    )
    brief, full = ("".join(line for line, _ in summary([result], in_full=it)) for it in (False, True))
    assert "Pod p5 and 93 more, which -v lists" in brief
    assert all(f"Pod p{n}" in full for n in range(99))


def test_a_run_that_skips_everything_does_not_pass(tmp_path):
    project(tmp_path, "def test_skips(red): pytest.skip('not here')\ndef test_passes(red): pass\n")
    ran = pytest_in(tmp_path, "-k", "test_skips")
    assert (ran.code, "nothing was tested" in ran.output) == (5, True)
    assert lastrites(tmp_path, "report", "results").code == 5
    assert pytest_in(tmp_path).code == 0


@pytest.mark.parametrize(
    "logged", ["::error::x", "ok\n  ::error file=a::x", "\t::stop-commands::x", "a ##[error]x"]
)
def test_a_log_cannot_give_commands_to_a_ci_runner(logged):
    lines = [
        legible(line) for line, _ in summary([Result.from_json(row("error", message=logged))], in_full=True)
    ]
    assert not [each for each in lines if each.lstrip().startswith("::") or "##[" in each]
    assert legible("::1 is loopback, and a::b a test") == "::1 is loopback, and a::b a test"


def test_junit_has_no_dots_in_its_class_names(tmp_path):
    write_junit(tmp_path, [Result.from_json(row("pass", version)) for version in ("v1.8.4", "v1.14.2")])
    names = [each.get("classname") for each in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")]
    assert len(set(names)) == 2
    assert "." not in "".join(names)


def test_a_warning_from_the_clean_up_is_kept(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["lastrites.plugin"]\n')
    (tmp_path / "test_it.py").write_text(
        "def test_it(lastrites_run, request):\n"
        "    request.addfinalizer(lambda: lastrites_run.remarks.warn('late'))\n"
    )
    assert "late" in pytest_in(tmp_path).rows["it"]["warnings"]
