"""Where conda-forge is for this user: at the mirror that conda, mamba or pixi is set to use, if any."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from lastrites.errors import BadInput

CHANNEL = "conda-forge"


def channel() -> str:
    """A URL, or else the channel's name."""
    return os.path.expandvars(next(_mirrors(), CHANNEL))


def _mirrors() -> Iterator[str]:
    """The most specific setting first."""
    settings = [(file, _read(file)) for file in _condarc_files() if os.path.isfile(file)]  # noqa: PTH113
    for file, found in settings:
        try:
            yield from (found.get("mirrored_channels") or {}).get(CHANNEL, [])
            if base := (found.get("custom_channels") or {}).get(CHANNEL):
                yield _under(base)
            yield from (
                each for each in found.get("channels") or [] if each.rstrip("/").endswith(f"/{CHANNEL}")
            )
        except (AttributeError, TypeError):
            raise BadInput(f"{file} does not name its channels in a way that conda reads") from None
    aliases = [os.environ.get("CONDA_CHANNEL_ALIAS"), *(found.get("channel_alias") for _, found in settings)]
    yield from (_under(str(each)) for each in aliases if each)
    yield from _pixi_mirrors()


def _under(base: str) -> str:
    return f"{base.rstrip('/')}/{CHANNEL}"


def _condarc_files() -> list[Path]:
    """The one that wins first."""
    named = [Path(file) for file in map(os.environ.get, ("MAMBARC", "CONDARC")) if file]
    home = Path.home()
    folders = [home / ".conda", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "conda")]
    folders += [Path(root) for root in map(os.environ.get, ("CONDA_PREFIX", "CONDA_ROOT")) if root]
    others = [folder / name for folder in (*folders, Path("/etc/conda")) for name in (".condarc", "condarc")]
    return [*named, home / ".mambarc", home / ".condarc", *others]


def _read(file: Path) -> Any:
    try:
        return yaml.safe_load(file.read_bytes()) or {}
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    except yaml.YAMLError:  # its text would quote the file, which may hold a token
        raise BadInput(f"{file} is not valid YAML") from None


def _pixi_mirrors() -> Iterator[str]:
    import rattler

    for original, mirrors in rattler.Config.load_from_default_locations("pixi").mirrors.items():
        if original.rstrip("/").endswith(f"/{CHANNEL}"):
            yield from mirrors
