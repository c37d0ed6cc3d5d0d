"""The table of verdicts, version ranges, and all seven verdicts from a real run."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastrites.results.known_bug import KnownBug
from lastrites.results.verdict import FAILING, judge
from lastrites.subject import Identity
from lastrites.versions import as_release, in_ranges
from tests.command import pytest_in

BUG = KnownBug("https://example.com/1", affects=(">=1.12,<1.15",), seen=("1.13.6",))

numbers = st.tuples(st.integers(0, 3), st.integers(0, 40), st.integers(0, 20))
origins = st.sampled_from(["upstream", "custom", "installed", "model"])


def spelt(number):
    return ".".join(map(str, number))


@pytest.mark.parametrize(
    ("version", "origin", "right", "symptom"),
    [
        ("v1.13.6", "upstream", "fail", "reproduced"),
        ("v1.13.6", "model", "fail", "reproduced"),
        ("v1.13.5", "upstream", "fixed", "reproduced"),
        ("v1.13.6", "custom", "fixed", "reproduced"),
        ("v1.13.6", "installed", "fixed", "reproduced"),
        ("v1.12.0-rc.1", "upstream", "fixed", "reproduced"),
        ("v1.8.4", "upstream", "pass", "regressed"),
        (None, "custom", "pass", "regressed"),
    ],
)
def test_verdict_table(version, origin, right, symptom):
    subject = Identity("x", version, origin)
    assert (judge("right", BUG, subject), judge("symptom", BUG, subject)) == (right, symptom)


@given(st.none() | numbers.map(spelt), origins, st.sampled_from([None, BUG]))
def test_only_the_right_state_or_a_known_symptom_lets_a_run_succeed(version, origin, bug):
    subject = Identity("x", version, origin)
    assert judge("wrong", bug, subject) == "fail"
    assert judge("broken", bug, subject) == "error"
    assert judge("inapplicable", bug, subject) == "skipped"
    assert judge("symptom", bug, subject) in (("reproduced", "regressed") if bug else ("fail",))
    if bug:  # the two outcomes are never both good news, except where the bug has not been seen
        both_fine = all(judge(each, bug, subject) not in FAILING for each in ("right", "symptom"))
        assert both_fine == (bug.affects_version_of(subject) and not bug.was_seen_on(subject))


@given(numbers, numbers, numbers, st.sampled_from(["", "v"]), st.sampled_from(["", "-rc.1", "-alpha.0"]))
def test_ranges_compare_numbers_not_text(version, low, high, prefix, suffix):
    release = as_release(f"{prefix}{spelt(version)}{suffix}")
    assert in_ranges(release, [f">={spelt(low)},<{spelt(high)}"]) == (low <= version < high)
    assert in_ranges(release, [f"<{spelt(low)}", f">={spelt(high)}"]) == (version < low or version >= high)


@given(numbers)
def test_a_build_without_a_version_is_newer_than_every_release(number):
    assert in_ranges(None, [f">{spelt(number)}"])
    assert not in_ranges(None, [f"<={spelt(number)}"])


def test_a_bug_cannot_contradict_itself():
    with pytest.raises(ValueError, match="outside"):
        KnownBug("url", affects=("<1.9",), seen=("1.9.0",))
    with pytest.raises(ValueError, match="inside"):
        KnownBug("url", affects=("<1.9",), passed=("1.8.4",))


SCENARIOS = """
import pytest
from lastrites import eventually, known_bug, never
from lastrites.kube.kinds import CONFIG_MAP, SECRET

pytest_plugins = ["lastrites.plugin"]

def stuck(cluster):
    held = cluster.create(CONFIG_MAP.manifest("held"))
    held.hold()
    held.delete()
    return held

def test_pass(cluster):
    never(stuck(cluster).gone)

@known_bug("https://example.com/bug")
def test_fixed(cluster):
    held = stuck(cluster)
    held.release()
    eventually(held.gone, symptom=held.terminating)

@known_bug("https://example.com/bug", seen=["1.34.3"])
def test_reproduced(cluster):
    held = stuck(cluster)
    eventually(held.gone, symptom=held.terminating)

@known_bug("https://example.com/bug", affects=["<1.20"])
def test_regressed(cluster):
    held = stuck(cluster)
    never(held.terminating, symptom=held.terminating)

@known_bug("https://example.com/bug", seen=["1.34.3"])
def test_fail_missed(cluster):
    never(stuck(cluster).gone)

@known_bug("https://example.com/bug", seen=["1.34.3"])
def test_fail_timeout(cluster, step):
    held = stuck(cluster)
    with step("it goes <b>"):
        eventually(held.gone, symptom=held.live, seconds=0.2)

def test_fail_assert(cluster):
    secret = cluster.create(SECRET.manifest("s", stringData={"password": "hunter2-hunter2"}))
    cluster.create(CONFIG_MAP.manifest("leaky", data={"copy": "hunter2-hunter2"}))
    assert secret.latest["data"] == cluster.plane.kubeconfig.read_text(), "\\x1b[31m hunter2-hunter2"

def test_error(cluster):
    raise KeyError("a mistake in the scenario")

def test_skipped(cluster):
    pytest.skip("it does not apply")

def test_that_is_no_scenario():
    assert True
"""


def test_all_seven_verdicts_from_a_real_run(tmp_path):
    (tmp_path / "test_them.py").write_text(SCENARIOS)
    ran = pytest_in(tmp_path, "-p", "lastrites.plugin", "--kubernetes=1.34.3")
    assert len(ran.verdicts) == 9
    assert ran.verdicts == {name: name.partition("_")[0] for name in ran.verdicts}
    assert ran.code == 1
    assert "5 failed, 3 passed, 1 skipped, 1 xfailed" in ran.output

    timeout = ran.rows["fail_timeout"]
    assert timeout["step"] == "it goes <b>"
    assert timeout["expected"].startswith("ConfigMap held is gone")
    assert timeout["found"] == ["ConfigMap held is terminating, with finalizers lastrites.example/hold"]
    assert "the scenario missed it" in ran.rows["fail_missed"]["message"]
    assert "a mistake in the scenario" in ran.output

    suite = ElementTree.parse(tmp_path / "results" / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["9", "4", "1", "2"]

    written = [each.read_text() for each in (tmp_path / "results").rglob("*") if each.is_file()]
    for text in (ran.output, *written):
        for secret in ("hunter2-hunter2", "aHVudGVyMi1odW50ZXIy", "lastrites-token-", "\x1b[31m"):
            assert secret not in text
