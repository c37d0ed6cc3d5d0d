"""A run whose subjects have yet to be built. Their Go is a script, which compiles when it is allowed to."""

import os
import subprocess
import sys

import pexpect
import psutil
import pytest

from lastrites import timeouts
from tests.command import child_env, executable, pytest_in
from tests.processes import alive

# A build ends only once the scenario that needs none has run, and notes any other that is going on.
GO = """
[ "$1" = version ] && echo go version go9.0.0 && exit
mkdir building || touch overlapped
echo "$*" >> builds
for _ in $(seq 600); do [ -e ready.ran ] && break; sleep 0.1; done
[ -e ready.ran ] || { echo 'no scenario ran meanwhile'; exit 1; }
sleep 2
rmdir building
[ ! -e broken ] || { echo 'undefined: misspelt'; exit 1; }
"""
SCENARIOS = """
from pathlib import Path
import pytest
from lastrites import Build, Choice, Subject, subject_fixture
from lastrites.errors import BadInput
from lastrites.host import cache, go
from lastrites.plugin.session import ENVIRONMENT, OBSTACLE
from lastrites.scenario import run
from lastrites.subject import KUBERNETES

@pytest.fixture
def lastrites_run(request, monkeypatch):
    if OBSTACLE in request.config.stash:
        raise request.config.stash[OBSTACLE]
    monkeypatch.setattr(run, "_running", [run.ScenarioRun(request.config.stash[ENVIRONMENT], KUBERNETES)])

def subject(name, compiled=True):
    def obtain(choice):
        def build(draft):
            if choice.version != "v1.0.0":
                raise BadInput(f"{name} has no release {choice.version}")
            go.build(name, name, Path.cwd(), draft / "manager")

        if compiled:
            cache.cached(f"go/{name}", f"building {name}, once", build)
        return Build()

    declared = Subject(name, obtain, Choice("release", "v1.0.0"))
    return subject_fixture(declared, name)(lambda lastrites_run: name)

red, blue, ready = subject("red"), subject("blue"), subject("ready", compiled=False)

def test_red(red): assert cache.is_whole(cache.entry("go/red"))
def test_red_again(red): pass
def test_blue(blue): assert cache.is_whole(cache.entry("go/blue"))
def test_ready(ready): Path("ready.ran").touch()
"""


@pytest.fixture
def env(tmp_path):
    """Kubernetes is a folder of scripts too, as no scenario here starts it."""
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["lastrites.plugin"]\n')
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --kubernetes=bin\n")
    (tmp_path / "test_scenarios.py").write_text(SCENARIOS)
    (tmp_path / "bin").mkdir()
    executable(tmp_path / "bin" / "go", GO)
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        executable(tmp_path / "bin" / name, "echo Kubernetes v1.34.3; echo etcd Version: 3.7.0; exit")
    return {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.defpath}", "LASTRITES_CACHE": str(tmp_path / "cache")}


@pytest.mark.parametrize("workers", [0, 2])
def test_what_needs_no_build_runs_while_the_rest_is_built_one_by_one(tmp_path, env, workers):
    ran = pytest_in(tmp_path, f"-n{workers}", **env)
    assert ran.verdicts == dict.fromkeys(("ready", "red", "red_again", "blue"), "pass")
    assert [line.split()[-1] for line in (tmp_path / "builds").read_text().splitlines()] == ["red", "blue"]
    assert not (tmp_path / "overlapped").exists()
    said = [line for line in ran.output.splitlines() if "lastrites: " in line]
    assert any("building red and blue in the background" in line for line in said)
    assert len(said) == len(set(said))
    assert "\x1b" not in ran.output

    warm = pytest_in(tmp_path, f"-n{workers}", **env)
    assert list(warm.verdicts) == ["red", "red_again", "blue", "ready"]
    assert "lastrites: " not in warm.output


def test_a_bad_version_of_the_last_subject_is_found_before_any_build(tmp_path, env):
    ran = pytest_in(tmp_path, "--subject=blue=v2.0.0", "-n2", **env)
    assert ran.code == 4
    assert ran.output.count("blue has no release v2.0.0") == ran.output.count("checking the options") == 1
    assert not (tmp_path / "builds").exists()


def test_a_build_that_fails_meanwhile_stops_the_run_and_keeps_the_verdicts_so_far(tmp_path, env):
    (tmp_path / "broken").touch()
    ran = pytest_in(tmp_path, **env)
    assert ran.code == 125
    assert ran.output.count("undefined: misspelt") == 1
    assert ran.verdicts == {"ready": "pass", "red": "error", "red_again": "error", "blue": "error"}


def test_a_run_that_ends_early_takes_its_build_with_it(tmp_path, env):
    executable(
        tmp_path / "bin" / "go", GO.replace("sleep 2", "echo $$ > go.new; mv go.new go.pid; sleep 600")
    )
    with subprocess.Popen([sys.executable, "-m", "pytest"], cwd=tmp_path, env=child_env(**env)) as run:
        try:
            timeouts.poll((tmp_path / "go.pid").exists, 120, lambda: "no build began")
            build = psutil.Process(int((tmp_path / "go.pid").read_text()))
        finally:
            run.terminate()
    timeouts.poll(lambda: not alive(build), 60, lambda: "the build goes on")


def test_a_terminal_gets_one_line_that_is_redrawn(tmp_path, env):
    terminal = pexpect.spawn(
        sys.executable, ["-m", "pytest"], cwd=tmp_path, env=child_env(TERM="xterm", **env), timeout=120
    )
    terminal.expect(r"\r\x1b\[K  \d+:\d\d building \w+\r\x1b\[K")
    terminal.expect("4 passed")
    terminal.close()
