"""pytest-xdist. tests/test_installation.py runs real subjects with -n as well."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from lastrites import timeouts
from tests.command import child_env, lastrites, pytest_in
from tests.processes import alive
from tests.without_cluster import project

INTERLEAVED = """
def note(subject):
    with open(f"{os.environ['PYTEST_XDIST_WORKER']}.ran", "a") as log:
        print(subject, file=log)
    while len(list(Path().glob("*.ran"))) < 2:  # or the first worker to start might do all the work
        time.sleep(0.02)
""" + "".join(
    f"\ndef test_{subject}_{number}({subject}):\n    note({subject})\n"
    for number in range(4)
    for subject in ("red", "blue")
)

DYING = """
def test_before(red): pass
def test_dies(red): os.kill(os.getpid(), 9)
def test_after(red): pass

@pytest.fixture
def deadly(): os.kill(os.getpid(), 9)

def test_dies_in_set_up(blue, deadly): pass
def test_last(blue): pass

@pytest.mark.slow
def test_slow(blue): pass
"""

ENDLESS = """
@pytest.mark.parametrize("number", range(4))
def test_endless(red, number):
    child = Process("child", ["sleep", "600"])
    Path(f"{child.pid}.started").touch()
    try:
        time.sleep(600)
    finally:
        time.sleep(0.5)  # time enough for a second signal to arrive
        Path(f"{child.pid}.cleaned").touch()
"""

INTERRUPTED_AT_BIRTH = """
import os
from pathlib import Path

if os.environ.get("PYTEST_XDIST_WORKER") == "gw0":
    Path("interrupted.pid").write_text(str(os.getpid()))
    raise KeyboardInterrupt
"""

OUTLIVING = """
def test_outlives_it(red):
    import psutil
    from lastrites import timeouts
    from tests.processes import alive

    worker = psutil.Process(int(Path("interrupted.pid").read_text()))
    timeouts.poll(lambda: not alive(worker), 30, lambda: "the worker is alive")
"""


def first_two(folder):
    """A worker's first two are its own: only later ones can be stolen."""
    return sorted(each.read_text().split()[:2] for each in folder.glob("*.ran"))


def test_each_worker_begins_with_a_subject_of_its_own(tmp_path):
    ran = pytest_in(project(tmp_path, INTERLEAVED), "-n2")
    assert ran.verdicts == {
        f"{subject}_{number}": "pass" for subject in ("red", "blue") for number in range(4)
    }
    assert first_two(tmp_path) == [["blue", "blue"], ["red", "red"]]


def test_a_chosen_scheduler_is_left_alone(tmp_path):
    ran = pytest_in(project(tmp_path, INTERLEAVED), "-n2", "--dist=load", "-v")
    assert "scheduling tests via LoadScheduling" in ran.output
    assert first_two(tmp_path) == [["red", "blue"], ["red", "blue"]]


def test_a_dead_worker_gives_an_error_and_the_rest_go_on(tmp_path):
    ran = pytest_in(project(tmp_path, DYING), "-n2")
    assert ran.code == 1
    assert ran.verdicts == {
        "before": "pass",
        "dies": "error",
        "after": "pass",
        "dies_in_set_up": "error",
        "last": "pass",
    }
    assert list(ran.rows) == ["before", "dies", "after", "dies_in_set_up", "last"]
    assert ran.rows["dies"]["subject"]["name"] == "red"
    assert ran.rows["dies"]["kubernetes"] == ran.rows["after"]["kubernetes"]
    assert "died during this scenario" in ran.output
    assert "Left out: 1 slow scenario" in ran.output


@pytest.mark.parametrize(
    ("how", "whom"),
    [("SIGINT", "all"), ("SIGTERM", "run"), ("SIGKILL", "run"), ("SIGINT", "worker"), ("SIGTERM", "worker")],
)
def test_workers_clean_up_and_end_with_the_run(request, tmp_path, how, whom):
    command = [sys.executable, "-m", "pytest", "-n2"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run = psutil.Popen(command, cwd=project(tmp_path, ENDLESS), env=child_env(), process_group=0, **quiet)
    request.addfinalizer(lambda: run.poll() is None and run.kill())
    timeouts.poll(lambda: len(list(tmp_path.glob("*.started"))) == 2, 120, lambda: "no scenario began")
    family = run.children(recursive=True)
    if whom == "all":
        os.killpg(run.pid, signal.SIGINT)
    else:
        worker = psutil.Process(int(next(tmp_path.glob("*.started")).stem)).parent()
        (run if whom == "run" else worker).send_signal(getattr(signal, how))
    assert run.wait(60) != 0
    timeouts.poll(lambda: not any(map(alive, family)), 60, lambda: f"some of {family} are alive")
    assert len(list(tmp_path.glob("*.started"))) == len(list(tmp_path.glob("*.cleaned"))) == 2


def test_a_worker_interrupted_as_it_starts_ends_and_is_replaced(tmp_path):
    with (project(tmp_path, OUTLIVING) / "conftest.py").open("a") as conftest:
        conftest.write(INTERRUPTED_AT_BIRTH)
    assert pytest_in(tmp_path, "-n2").verdicts == {"outlives_it": "pass"}


def test_a_dead_worker_is_named_in_the_short_summary_of_a_plain_test(tmp_path):
    (tmp_path / "test_plain.py").write_text("import os\ndef test_dies(): os.kill(os.getpid(), 9)\n")
    ran = lastrites(tmp_path, "run", "-n2", "test_plain.py")
    assert ran.code == 1
    assert "::test_dies" in ran.output.partition("short test summary")[2]
    assert "Traceback" not in ran.output


@pytest.mark.parametrize(
    ("subject", "told"),
    [
        ("clusterapi=v1.8.4", "Did you mean cluster-api?"),
        ("cloud-provider=v0.1.99", "has no release v0.1.99"),
    ],
)
def test_a_bad_subject_is_explained_once(tmp_path, subject, told):
    ran = lastrites(tmp_path, "run", "-n2", "suites/cloud_provider", "--subject", subject)
    assert ran.code == 4
    assert ran.output.count(told) == 1
    assert "Traceback" not in ran.output
    assert ("lastrites: checking the options" in ran.output) == subject.startswith("cloud-provider")
