"""Where the control plane's programs come from. A real build takes minutes, so `.ci/run` makes that one."""

import pytest

from lastrites.environment.embedded import build
from lastrites.environment.embedded.programs import Programs
from lastrites.errors import BadInput
from lastrites.host import conda
from lastrites.matrix.releases import releases_between
from lastrites.subject import KUBERNETES
from lastrites.versions import as_kubernetes, reported_kubernetes
from tests.command import executable, execute, lastrites
from tests.conda_mirror import serving
from tests.offline import Offline


@pytest.mark.parametrize(
    ("packages", "wanted"),
    [
        ({"kubernetes-server": "1.34.3", "etcd": "3.4.16"}, "1.37"),
        ({"kubernetes-server": "1.37.3"}, "1.37"),
        ({"kubernetes-server": "1.37.3", "etcd": "3.4.16"}, "1.37.3"),
    ],
    ids=["too new", "no etcd for this platform", "listed, but does not install"],
)
def test_what_conda_forge_lacks_is_built_and_then_needs_no_network(tmp_path, monkeypatch, packages, wanted):
    monkeypatch.setenv("LASTRITES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "build_release", lambda version: tmp_path / version)
    with serving(tmp_path / "mirror", packages, depends=["withdrawn"]) as address:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", address)
        programs = Programs.fetch(wanted)
    assert programs.version.startswith("1.37.")
    assert programs.path("kube-scheduler") == tmp_path / programs.version / "kube-scheduler"
    with Offline() as offline:
        for name, value in offline.environment.items():
            monkeypatch.setenv(name, value)
        assert Programs.fetch(wanted) == programs
    assert offline.attempts == []


def test_bisect_reaches_patch_releases_that_conda_forge_lacks():
    found = releases_between(KUBERNETES, "1.33.4", "1.35.0")
    assert (found[0], found[-1]) == ("1.33.4", "1.35.0")
    assert {"1.33.6", "1.34.2"} <= set(found) - set(conda.versions("kubernetes-server"))


def test_a_folder_of_binaries_is_run_and_counts_as_the_users_own(tmp_path):
    packaged = Programs.fetch()
    (tmp_path / "my bin").mkdir()
    for name in set(build.PROGRAMS) - {"etcd"}:
        executable(tmp_path / "my bin" / name, f'touch "$0.ran"; exec "{packaged.path(name)}" "$@"')
    ran = lastrites(tmp_path, "run", "suites/core/test_owners.py", "-k", "orphan", "--kubernetes", "my bin")
    (row,) = ran.rows.values()
    assert (row["verdict"], row["kubernetes"]) == ("pass", packaged.version)
    assert row["subject"]["origin"] == "custom"
    assert (tmp_path / "my bin" / "kube-controller-manager.ran").exists()


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (None, "lacks kube-apiserver, kube-controller-manager, kube-scheduler"),
        ("echo wrong architecture; exit 126", "(?s)cannot use .*kube-apiserver.*wrong architecture"),
        ("echo hello", "its answer to --version is 'hello'"),
        ("echo Kubernetes v0.0.0-master", "is not a version of Kubernetes"),
    ],
)
def test_a_folder_that_will_not_do_is_explained(tmp_path, script, complaint):
    for name in build.PROGRAMS if script else ():
        executable(tmp_path / name, script)
    with pytest.raises(BadInput, match=complaint):
        Programs.fetch(as_kubernetes(str(tmp_path)))


def test_a_checkout_is_known_by_its_tags_or_else_by_its_changelog(tmp_path):
    def git(*args):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        assert execute(tmp_path, "git", *who, *args).code == 0

    def version():
        return reported_kubernetes(build.describe_checkout(tmp_path))

    with pytest.raises(BadInput, match="cannot tell which Kubernetes"):
        version()
    (tmp_path / "CHANGELOG").mkdir()
    for series in ("1.9", "1.37"):
        (tmp_path / "CHANGELOG" / f"CHANGELOG-{series}.md").touch()
    git("init", "--quiet")
    git("commit", "--allow-empty", "--message", "Release")
    assert version() == "1.37.0+untagged"
    git("tag", "v1.38.0-alpha.1")
    assert version() == "1.38.0-alpha.1"
    git("commit", "--allow-empty", "--message", "Fix")
    assert version().startswith("1.38.0-alpha.1+1.g")


@pytest.mark.parametrize("text", ["", "latest", "1", "1.38-rc.0", "~nobody-at-all/x", "x" * 5000, "a\0b"])
def test_what_is_neither_a_version_nor_a_folder_is_refused(text):
    with pytest.raises(BadInput, match="is not a Kubernetes version"):
        as_kubernetes(text)
