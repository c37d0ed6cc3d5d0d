"""`lastrites clean` and `lastrites doctor`, each with a cache, a temporary folder and a PATH of its own."""

import os
import subprocess
import sys

import psutil
import pytest

from lastrites import timeouts
from tests.command import child_env, executable, lastrites
from tests.conda_mirror import serving
from tests.offline import Offline
from tests.processes import alive, bare_path

# What a run does, as far as these commands can see.
RUN = """
import sys
from lastrites.host import cache
from lastrites.host.process import Process
from lastrites.host.workspace import Workspace

cache.cached("conda/etcd-3.4.16", "making it", lambda folder: (folder / "etcd").write_text("whole"))
workspace = Workspace()
print(workspace.path, Process("child", ["sleep", "600"]).pid, flush=True)
sys.stdin.read()
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.cache, self.bin = folder, folder / "home" / "v1", folder / "bin"
        for name in ("tmp", "home"):
            (folder / name).mkdir()
        self.env = {
            "LASTRITES_CACHE": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "PATH": bare_path(folder),
        }
        self.started = []

    def __call__(self, *args):
        return lastrites(self.folder, *args, **self.env)

    def start_run(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        run = psutil.Popen([sys.executable, "-c", RUN], env=child_env(**self.env), text=True, **pipes)
        workspace, child = run.stdout.readline().split()
        self.started += [run, psutil.Process(int(child))]
        return run, self.folder / workspace, self.started[-1]

    def finish_a_run(self):
        run, workspace, _ = self.start_run()
        run.communicate()
        timeouts.poll(lambda: not workspace.exists(), 60, lambda: "the reaper did nothing")

    def kill_a_run_and_its_reaper(self):
        run, workspace, child = self.start_run()
        next(each for each in run.children() if each != child).kill()
        run.kill()
        run.communicate()
        return workspace, child


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    for process in filter(alive, machine.started):
        process.kill()


def test_clean_removes_the_cache_and_nothing_beside_it(machine):
    thesis = machine.cache.with_name("thesis.txt")
    thesis.touch()
    machine.finish_a_run()
    (machine.cache / "link").symlink_to(thesis.parent)
    ran = machine("clean")
    assert ran.code == 0
    assert "Removed the cache" in ran.output
    assert list(thesis.parent.iterdir()) == [thesis]
    assert machine("clean").output == "Nothing to remove.\n"


def test_clean_spares_a_folder_that_someone_else_made(machine):
    machine.cache.mkdir()
    (machine.cache / "types.go").touch()
    machine.finish_a_run()
    ran = machine("clean")
    assert ran.code == 1
    assert "lastrites did not make" in ran.output
    assert (machine.cache / "types.go").exists()


def test_clean_removes_a_killed_run_and_spares_a_live_one(machine):
    _, live_workspace, live_child = machine.start_run()
    workspace, orphan = machine.kill_a_run_and_its_reaper()
    bystander = psutil.Popen(["sleep", "600"], cwd=workspace)
    machine.started.append(bystander)
    assert "left 1 folder and 1 running program" in machine("doctor").output

    ran = machine("clean")
    timeouts.poll(lambda: not alive(orphan), 60, lambda: "the orphan is alive")
    assert not workspace.exists()
    assert alive(live_child)
    assert alive(bystander)
    assert live_workspace.exists()
    assert ran.code == 1
    assert "a run is using the cache" in ran.output
    assert (machine.cache / "conda" / "etcd-3.4.16" / "etcd").exists()


def test_clean_deletes_only_the_kind_clusters_of_ended_runs(machine):
    name = "from lastrites.environment.kind.tools import temporary_name; print(temporary_name())"
    abandoned = subprocess.check_output([sys.executable, "-c", name], text=True).strip()
    executable(machine.bin / "docker", "true")
    executable(
        machine.bin / "kind",
        f"case $1 in version) echo kind v0.31.0;; get) echo mine {abandoned};; *) echo $3 >> deleted;; esac",
    )
    machine.finish_a_run()
    assert machine("clean", "--keep-cache").code == 0
    assert (machine.folder / "deleted").read_text() == f"--name={abandoned}\n"
    assert machine.cache.exists()


def line_about(topic, ran):
    return next(" ".join(each.split()) for each in ran.output.splitlines() if each[9:].startswith(topic))


def test_doctor_says_what_a_new_machine_lacks_and_changes_nothing(machine):
    executable(machine.bin / "go", "echo go version go1.21.5 any/any")
    ran = machine("doctor")
    assert ran.code == 0
    assert line_about("etcd", ran).startswith("missing etcd comes from conda-forge")
    assert line_about("Go", ran).endswith("is 1.21.5, and 1.26.0 is needed)")
    assert "only --backend kind needs one" in line_about("container engine", ran)
    assert line_about("bubblewrap", ran)
    assert not machine.cache.exists()


@pytest.mark.parametrize(
    ("packages", "own_go", "problem"),
    [
        ({"go-nocgo": "1.26.3"}, None, None),
        ({}, "exit 0", None),
        ({}, None, "problem Go conda-forge has none for this platform"),
        ({}, "echo 'module lookup disabled by GOPROXY=off'; exit 1", "problem downloads"),
    ],
)
def test_doctor_where_conda_forge_has_no_control_plane(machine, packages, own_go, problem):
    if own_go:
        executable(machine.bin / "go", f'[ "$1" = version ] && echo go version go1.26.3 && exit\n{own_go}')
    with serving(machine.folder / "mirror", {"kubernetes-server": "1.34.3", **packages}) as address:
        machine.env["CONDA_CHANNEL_ALIAS"] = address
        ran = machine("doctor")
    assert "so it is built once" in line_about("Kubernetes", ran)
    assert (ran.code, "Ready" in ran.output) == ((1, False) if problem else (0, True))
    assert (problem or "Ready") in " ".join(ran.output.split())


def test_doctor_is_not_ready_with_an_empty_cache_and_no_network(machine):
    with Offline() as offline:
        machine.env |= offline.environment
        ran = machine("doctor")
    assert (ran.code, "Ready" in ran.output) == (1, False)
    assert "a first run cannot fetch what it needs" in line_about("downloads", ran)


def test_doctor_finds_damage_that_a_run_would_miss(machine):
    machine.finish_a_run()
    file = machine.cache / "conda" / "etcd-3.4.16" / "etcd"
    before = file.stat()
    file.write_text("holes")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    ran = machine("doctor")
    assert ran.code == 1
    assert line_about("etcd", ran) == "ok etcd 3.4.16 in the cache"
    assert line_about("damaged", ran).startswith(f"problem damaged {file.parent}")
