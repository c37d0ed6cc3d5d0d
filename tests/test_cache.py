"""An interrupted download, a damaged cache, a full disk, a taken port or no network: healed, or explained."""

import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from lastrites import timeouts
from lastrites.environment.environment import Environment
from lastrites.errors import BuildFailed, LastritesError
from lastrites.host import cache, conda, go, ports
from lastrites.settings import Settings
from lastrites.subject import Choice
from subjects.cluster_api.build import obtain
from tests.command import child_env, executable, execute, lastrites
from tests.offline import Offline


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LASTRITES_CACHE", str(tmp_path / "cache"))


def write_program(folder):
    (folder / "program").write_text("whole")


def program():
    return cache.cached("test/program", "making a program", write_program) / "program"


def overwrite(file):
    file.write_text("holes")
    os.utime(file, (0, 0))


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        overwrite,
        lambda file: file.write_text("wh"),
        lambda file: file.with_name(".inventory.json").unlink(),
        lambda file: file.with_name(".inventory.json").write_text('{"prog'),
    ],
    ids=["deleted", "overwritten", "truncated", "no inventory", "half an inventory"],
)
def test_a_damaged_entry_is_replaced(damage, capsys):
    damage(program())
    assert program().read_text() == "whole"
    assert "is damaged and will be replaced" in capsys.readouterr().err


@pytest.mark.usefixtures("empty_cache")
def test_an_entry_restored_with_new_times_is_kept(capsys):
    os.utime(program(), (0, 0))
    program()
    assert capsys.readouterr().err.count("making a program") == 1


@pytest.mark.usefixtures("empty_cache")
def test_many_at_once_make_an_entry_once():
    made, together = [], threading.Barrier(4)

    def make(folder):
        made.append(folder)
        time.sleep(0.2)
        write_program(folder)

    def ask(_):
        together.wait()
        return (cache.cached("test/shared", "making it", make) / "program").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == ["whole"] * 4
    assert len(made) == 1


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_leaves_nothing_behind():
    def fill(folder):
        write_program(folder)
        Path("/dev/full").write_text("more")

    with pytest.raises(LastritesError, match=r"No space left on device.*LASTRITES_CACHE moves it"):
        cache.cached("test/program", "making a program", fill)
    assert [each.name for each in cache.entry("test").iterdir() if each.is_dir()] == []
    assert program().read_text() == "whole"


@pytest.mark.usefixtures("empty_cache")
def test_an_interrupted_rebuild_starts_afresh():
    found = []

    def update(folder):
        found.append([each.name for each in folder.iterdir()])
        write_program(folder)
        if len(found) == 2:
            raise KeyboardInterrupt

    cache.refreshed("test/source", "building", update)
    with pytest.raises(KeyboardInterrupt):
        cache.refreshed("test/source", "building", update)
    cache.refreshed("test/source", "building", update)
    assert found == [[], ["program"], []]


def test_a_cache_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    ran = lastrites(tmp_path, "run", "suites/core", LASTRITES_CACHE=str(tmp_path / "file"))
    assert ran.code == 1
    assert ran.output.count("LASTRITES_CACHE moves it") == 1
    assert "Traceback" not in ran.output


@pytest.mark.usefixtures("empty_cache")
def test_a_killed_download_and_a_damaged_index_heal():
    download = "from lastrites.host import conda; conda.install('etcd')"
    process = psutil.Popen([sys.executable, "-c", download], env=child_env())
    begun = "conda/etcd-*.partial/*"
    timeouts.poll(lambda: list(cache.home().glob(begun)), 600, lambda: "the download never began")
    process.kill()
    process.wait()
    assert list(cache.home().glob(begun))
    for index in cache.entry("conda/index").rglob("*"):
        if index.is_file() and not index.name.endswith(".info.json"):
            os.truncate(index, index.stat().st_size // 2)

    etcd = conda.install("etcd")
    assert etcd.version in execute(".", etcd.program("etcd"), "--version").output
    assert not list(cache.home().glob(begun))


@pytest.mark.usefixtures("empty_cache")
def test_a_first_run_without_a_network_says_what_it_could_not_fetch(tmp_path):
    with Offline() as offline:
        ran = lastrites(tmp_path, "run", "suites/core", **offline.environment)
    assert offline.attempts
    assert ran.code == 1
    assert ran.output.count("looking up kubernetes-server from conda-forge failed") == 1
    assert "Traceback" not in ran.output


def test_a_taken_port_is_swapped_for_another(tmp_path, monkeypatch):
    environment = Environment(Settings(results=tmp_path))
    with socket.socket() as squatter:
        squatter.bind(("127.0.0.1", 0))
        offers = [ports.free_port(), squatter.getsockname()[1]]
        monkeypatch.setattr(ports, "free_port", offers.pop)
        try:
            environment.prepare([])
            assert environment.plane().api.request("GET", "/version")["major"] == "1"
        finally:
            environment.close()
    assert offers == []


@pytest.fixture
def go_on_path(tmp_path, monkeypatch):
    def put(version, otherwise=""):
        script = f'[ "$1" = version ] && echo go version go{version} any/any && exit\n{otherwise}'
        return executable(tmp_path / "go", script)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    go.toolchain.cache_clear()
    yield put
    go.toolchain.cache_clear()


def test_a_go_that_is_too_old_gives_way_to_conda_forges(go_on_path, tmp_path):
    go_on_path("1.21.0", "exit 1")
    assert go.toolchain().is_relative_to(cache.home())
    assert Path(go.run("env", "GOROOT", cwd=tmp_path, doing="asking")).is_relative_to(cache.home())


@pytest.mark.parametrize(
    ("ending", "blames_the_code"),
    [
        ("echo 'main.go:3:1: undefined: x'; exit 1", True),
        ("echo 'compile: writing output: write $WORK/b1/_pkg_.a: no space left on device'; exit 1", False),
        ("echo 'x@v1: Get \"https://example.invalid\": dial tcp: no such host'; exit 1", False),
        ("kill -9 $$", False),
    ],
)
def test_only_the_code_can_fail_a_build(go_on_path, tmp_path, ending, blames_the_code):
    go_on_path("9.0.0", f'echo "$GOTMPDIR" > scratch; {ending}')
    with pytest.raises(LastritesError) as raised:
        go.build("it", ".", tmp_path, tmp_path / "program")
    assert isinstance(raised.value, BuildFailed) == blames_the_code
    assert not Path((tmp_path / "scratch").read_text().strip()).exists()


@pytest.mark.usefixtures("empty_cache")
def test_cluster_api_manifests_come_through_an_empty_cache():
    manifests = obtain(Choice("executable", path=Path(sys.executable))).manifests
    assert "machines.cluster.x-k8s.io" in {each["metadata"]["name"] for each in manifests}
    assert any(each.get("webhooks") for each in manifests)


@pytest.mark.usefixtures("empty_cache")
def test_only_a_worker_that_follows_another_takes_a_build_from_source_for_fresh():
    built = []

    def refresh():
        cache.refreshed("test/source", "building", lambda folder: built.append(write_program(folder)))

    with cache.just_refreshed():
        refresh()  # there is none yet
        refresh()
    assert len(built) == 1
    refresh()
    assert len(built) == 2
