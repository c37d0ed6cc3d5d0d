"""A known failure that a team has accepted."""

import tomllib
from xml.etree import ElementTree

import pytest

from lastrites.deploy.description import forms
from lastrites.results.acceptance import lines_to_accept, with_acceptance
from lastrites.results.changes import compare
from lastrites.results.result import Result
from lastrites.subject import Accepted
from tests.command import pytest_in
from tests.test_report import row
from tests.without_cluster import project

LEAK = Accepted(["it_goes"], "leaked", "configmap", "kept for audits")


def failure(*problems, scenario="it_goes"):
    found = [{"name": name, "kind": kind, "object": f"{kind} x"} for name, kind in problems]
    return Result.from_json(row("fail", scenario=scenario, problems=found))


@pytest.mark.parametrize(
    ("result", "fails"),
    [
        (failure(("leaked", "ConfigMap")), False),
        (failure(("leaked", "ConfigMap"), scenario="it_goes[second-sample]"), False),
        (failure(("leaked", "ConfigMap"), scenario="another_check"), True),
        (failure(("leaked", "Secret")), True),
        (failure(("stuck", "ConfigMap")), True),
        (failure(("leaked", "ConfigMap"), ("leaked", "Secret")), True),
        (failure(), True),
        (failure(("leaked", "ConfigMap")).replace(verdict="error"), True),
    ],
)
def test_only_the_very_failure_is_accepted(result, fails):
    judged = with_acceptance(result, [LEAK])
    assert (judged.fails(), judged.verdict, judged.warnings) == (fails, result.verdict, [])
    assert Result.from_json(judged.as_json()).fails() == fails


def test_the_printed_lines_accept_it_once_they_have_a_reason():
    rows = [failure(("leaked", "ConfigMap"), ("stuck", "Press")), failure(("stuck", "Press"), scenario="b")]
    _, *lines = lines_to_accept(rows)
    with pytest.raises(ValueError, match="reason is empty"):
        forms.accepted(tomllib.loads("\n".join(lines))["accept"])
    entries = forms.accepted(tomllib.loads("\n".join(lines).replace('""', '"later"'))["accept"])
    accepted = [with_acceptance(each, entries) for each in rows]
    assert not any(each.fails() for each in accepted)
    assert not list(lines_to_accept(accepted))


def test_a_new_failure_is_worse_than_an_accepted_one():
    before = with_acceptance(failure(("leaked", "ConfigMap")), [LEAK])
    assert [each.direction for each in compare([before], [failure(("stuck", "Press"))])] == ["worse"]


SCENARIOS = """
from lastrites import subject_fixture
from lastrites.facts.problems import Problem
from lastrites.history.conditions import Fact
from lastrites.history.entries import Key
from lastrites.scenario.outcomes import WrongState
from lastrites.subject import Accepted

known = [Accepted(["leaks", "mended"], "leaked", "ConfigMap", "kept for audits")]
declared = Subject("green", lambda choice: Build(), Choice("release", "v1.0.0"), accepted=known)
green = subject_fixture(declared, "green")(lambda lastrites_run: None)

def test_leaks(green):
    leak = Problem("leaked", Key("cluster", "", "ConfigMap", "", "log"))
    raise WrongState("nothing left", [Fact("the log is left")], problems=[leak])

def test_mended(green): pass
"""


def test_it_shows_without_failing_the_run_and_its_end_is_announced(tmp_path):
    ran = pytest_in(project(tmp_path, SCENARIOS))
    assert (ran.code, ran.verdicts) == (0, {"leaks": "fail", "mended": "pass"})
    for said in ("leaks (accepted)", "the log is left", "kept for audits", "ConfigMap) no longer happens"):
        assert said in ran.output
    suite = ElementTree.parse(tmp_path / "results" / "junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("skipped")) == ("0", "1")
