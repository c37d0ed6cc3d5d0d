"""Whatever pytest or another plugin makes of a scenario, its verdict is true and every report agrees."""

from xml.etree import ElementTree

import pytest

from tests.command import pytest_in
from tests.without_cluster import project

# Each name starts with its verdict.
MISUSES = """
import threading
from concurrent.futures import ThreadPoolExecutor

def wrong():
    assert 1 == 2

def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    return thread

def test_fail_in_thread(red): in_thread(wrong).join()
def test_error_in_thread(red): in_thread(lambda: 1 / 0).join()
def test_error_thread_is_not_joined(red): in_thread(lambda: time.sleep(1))
def test_pass_in_thread(red): in_thread(lambda: None).join()

def test_fail_in_future(red):
    with ThreadPoolExecutor() as pool:
        pool.submit(wrong)

def test_pass_future_is_read(red):
    with ThreadPoolExecutor() as pool, pytest.raises(AssertionError):
        pool.submit(wrong).result()

def test_fail_in_subtest(red, subtests):
    with subtests.test("first"): wrong()
    with subtests.test("second"): pass

def test_pass_in_subtest(red, subtests):
    with subtests.test("first"): pass

def test_error_returns_a_claim(red): return False
async def test_error_async(red): pass

@pytest.mark.timeout(0.1, func_only=True)
def test_error_timeout(red): time.sleep(60)

@pytest.mark.timeout(0.1, func_only=True, method="thread")
def test_error_timeout_by_thread(red): time.sleep(60)

@pytest.mark.xfail
def test_fail_xfail(red): wrong()

@pytest.mark.xfail
def test_error_xfail(red): 1 / 0

@pytest.mark.xfail(strict=True)
def test_pass_xfail(red): pass

def test_skipped_xfail(red): pytest.xfail("not today")
def test_fail_softly(red): pass

attempts = []
def test_pass_again(red):
    attempts.append(1)
    assert len(attempts) == 2
"""

OTHER_PLUGINS = """
import pytest
from _pytest.runner import runtestprotocol

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if item.name.endswith("softly") and call.when == "call":
        report.outcome, report.longrepr = "failed", "a soft check failed"
    return report

def pytest_runtest_protocol(item):
    if item.name.endswith("again"):
        runtestprotocol(item, log=False)
"""


def outcomes_in(junit):
    cases = ElementTree.parse(junit).iter("testcase")
    return {
        case.get("name").removeprefix("test_"): {each.tag for each in case} - {"properties"} for case in cases
    }


@pytest.fixture
def folder(tmp_path):
    with (project(tmp_path, MISUSES) / "conftest.py").open("a") as conftest:
        conftest.write(OTHER_PLUGINS)
    return tmp_path


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_verdicts_are_true_and_both_junit_files_agree(folder, workers):
    ran = pytest_in(folder, workers, "--junitxml=theirs.xml")
    assert len(ran.verdicts) == MISUSES.count("def test_")
    assert ran.verdicts == {name: name.partition("_")[0] for name in ran.verdicts}
    assert "attempt 1 gave fail" in ran.rows["pass_again"]["warnings"][0]
    assert "warning: attempt 1 gave fail" in ran.output

    tags = {"pass": set(), "fail": {"failure"}, "error": {"error"}, "skipped": {"skipped"}}
    assert outcomes_in(folder / "results" / "junit.xml") == {n: tags[it] for n, it in ran.verdicts.items()}
    tags["error"] = {"failure"}  # pytest's word for whatever goes wrong in a test's body
    assert outcomes_in(folder / "theirs.xml") == {n: tags[it] for n, it in ran.verdicts.items()}


@pytest.mark.parametrize(("selection", "code"), [("test_fail_xfail", 1), ("test_pass_", 0)])
def test_the_exit_code_agrees(folder, selection, code):
    assert pytest_in(folder, "-k", selection).code == code
