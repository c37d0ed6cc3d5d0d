"""A conda mirror, set up as conda, mamba or pixi would have it."""

import pytest

from lastrites.errors import BadInput, LastritesError
from lastrites.host import conda
from tests.conda_mirror import serving


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("CONDARC", "MAMBARC", "CONDA_CHANNEL_ALIAS", "CONDA_PREFIX", "CONDA_ROOT", "PIXI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "XDG_CONFIG_HOME", "LASTRITES_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


@pytest.fixture
def mirror(tmp_path):
    with serving(tmp_path / "served", {"etcd": "9.9"}) as address:
        yield address


@pytest.mark.parametrize(
    ("file", "setting"),
    [
        (".condarc", "channel_alias: MIRROR/"),
        (".condarc", "channel_alias: MIRROR/elsewhere\ncustom_channels: {conda-forge: 'MIRROR'}"),
        ("conda/condarc", "channels: [defaults, 'MIRROR/conda-forge/']"),
        (".mambarc", "mirrored_channels: {conda-forge: ['MIRROR/conda-forge']}"),
        (".pixi/config.toml", '[mirrors]\n"MIRROR/original/conda-forge" = ["MIRROR/conda-forge"]'),
    ],
)
def test_a_configured_mirror_is_asked(home, mirror, file, setting):
    (home / file).parent.mkdir(exist_ok=True)
    (home / file).write_text(setting.replace("MIRROR", mirror))
    assert conda.versions("etcd") == ["9.9"]


def test_a_failure_names_the_mirror_but_not_its_credentials(home, mirror, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", mirror.replace("//", "//me:hunter2@") + "/t/hunter3")
    with pytest.raises(LastritesError, match=mirror) as raised:
        conda.install("etcd")
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("text", ["channels: [", "- a list", "custom_channels: [conda-forge]"])
def test_a_broken_condarc_is_named(home, text):
    (home / ".condarc").write_text(text)
    with pytest.raises(BadInput, match=r"\.condarc"):
        conda.versions("etcd")
