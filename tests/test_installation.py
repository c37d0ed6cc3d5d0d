"""The wheel and a git URL, installed in a clean environment outside the checkout."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from lastrites.environment.embedded.programs import Programs
from subjects import cloud_provider, cluster_api
from tests.command import execute
from tests.offline import Offline
from tests.processes import bare_path

ROOT = Path(__file__).parent.parent
ONE_OF_EACH_REPORT = {
    "annotating_a_terminating_service_does_not_revive_it": "reproduced",
    "machine_goes_after_its_machineset_is_gone": "reproduced",
    "stale_mark_on_a_live_preset_is_cleared": "reproduced",
}


def succeed(folder, *command):
    ran = execute(folder, *command)
    assert ran.code == 0
    return ran.output


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """An sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    succeed(folder, sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    return next(dist.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(tmp_path_factory, wheel):
    folder = tmp_path_factory.mktemp("venv")
    succeed(folder, sys.executable, "-m", "venv", "--without-pip", folder)
    pip(folder, "install", "--no-compile", wheel)
    return folder


def pip(venv, *args):
    return succeed(venv, sys.executable, "-m", "pip", "--python", venv / "bin" / "python", "--quiet", *args)


def test_the_wheel_installs_one_name(wheel):
    names = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"lastrites"}


def test_a_warm_parallel_run_needs_no_checkout_no_go_and_no_network(venv, tmp_path):
    Programs.fetch()
    for each in (cloud_provider.SUBJECT, cluster_api.SUBJECT):
        each.obtain(each.default)
    (tmp_path / "conftest.py").write_text("raise SystemExit('the working folder must not matter')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")

    command = [venv / "bin" / "lastrites", "run", "-n2", "-k", " or ".join(ONE_OF_EACH_REPORT)]
    with Offline() as offline:
        ran = execute(tmp_path, *command, PATH=bare_path(tmp_path), **offline.environment)
    assert (ran.code, ran.verdicts, offline.attempts) == (0, ONE_OF_EACH_REPORT, [])
    assert (tmp_path / "results" / "report.html").exists()


def test_a_git_url_installs_the_same_files(dist, wheel, venv, tmp_path):
    shutil.unpack_archive(next(dist.glob("*.tar.gz")), tmp_path)
    repository = next(tmp_path.iterdir())
    succeed(repository, "git", "init", "--quiet")
    succeed(repository, "git", "add", "--all")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    succeed(repository, "git", *author, "commit", "--quiet", "--no-gpg-sign", "--message", "All of it")
    pip(venv, "install", "--no-compile", "--no-deps", "--force-reinstall", f"git+{repository.as_uri()}")

    site, packed = next(venv.glob("lib/*/site-packages")), zipfile.ZipFile(wheel)
    ours = [name for name in packed.namelist() if name.startswith("lastrites/")]
    assert "lastrites/bundled/matrix.toml" in ours
    assert [name for name in ours if (site / name).read_bytes() != packed.read(name)] == []
    listing = succeed(tmp_path, venv / "bin" / "lastrites", "list")
    assert all(each in listing for each in ONE_OF_EACH_REPORT)
