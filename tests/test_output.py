"""What a run prints."""

import re
import sys

import pexpect
import pytest

from lastrites.results.result import Result
from lastrites.results.summary import summary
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
