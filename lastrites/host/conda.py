"""Programs from conda-forge, installed into the cache by py-rattler so that users need no conda."""

import asyncio
import re
import shutil
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from packaging.version import Version

from lastrites.errors import BadInput, LastritesError
from lastrites.host import cache, mirror
from lastrites.versions import in_series

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@|/t/[^/\s]+")  # in a mirror's URL
_INDEX = "conda/index"
T = TypeVar("T")


class NotOffered(BadInput):
    """conda-forge answered, and has no such package that installs on this platform."""


@dataclass(frozen=True)
class Package:
    version: str
    prefix: Path

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name


def install(name: str, series: str = "") -> Package:
    """The package at its newest version within `series`, which is `1.34`, `1.34.3` or empty for any."""
    return install_exactly(name, resolve(name, series))


def install_exactly(name: str, version: str) -> Package:
    folder = f"conda/{name}-{version}"

    def download(draft: Path) -> None:
        _run(f"downloading {name} {version}", _install(f"{name} =={version}", draft, cache.entry(folder)))

    return Package(version, cache.cached(folder, f"downloading {name} {version}", download))


def resolve(name: str, series: str = "") -> str:
    """The newest version within the series. The answer is cached, so that a warm run needs no network."""

    def look_up() -> str:
        offered = versions(name)
        fitting = [each for each in offered if not series or in_series(each, series)]
        if not fitting:
            newest = ", ".join(offered[-12:]) or "nothing for this platform"
            raise NotOffered(f"{mirror.CHANNEL} has no {name} {series}".strip() + f". It has: {newest}")
        return fitting[-1]

    if cache.is_whole(cache.entry(f"conda/{name}-{series}")):
        return series
    return cache.remembered(f"conda/newest-{name}-{series}", f"looking up {name} {series}".strip(), look_up)


def versions(name: str, index: Path | None = None) -> list[str]:
    """Every version on offer for this platform, oldest first. `index` keeps the channel's listing."""
    return sorted(_run(f"looking up {name}", _versions(name, index or cache.entry(_INDEX))), key=Version)


def _run(doing: str, work: Coroutine[Any, Any, T]) -> T:
    from rattler.exceptions import SolverError

    try:
        return asyncio.run(work)
    except SolverError as error:
        raise NotOffered(f"{doing} from {mirror.CHANNEL} failed: {error}".strip()) from error
    except LastritesError:
        raise
    except Exception as error:  # rattler's errors share no base class
        reason = _CREDENTIALS.sub("", str(error))
        raise LastritesError(f"{doing} from {mirror.CHANNEL} failed: {reason}") from None


async def _versions(name: str, index: Path) -> set[str]:
    import rattler

    gateway = rattler.Gateway(cache_dir=index)
    # Every channel has noarch. Without it, a wrong address would pass for a platform that has no packages.
    platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]
    found = await gateway.query([mirror.channel()], platforms, [name], recursive=False)
    return {str(record.version) for records in found for record in records}


async def _install(spec: str, draft: Path, final: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=cache.entry(_INDEX))
    records = await rattler.solve(
        [mirror.channel()], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    # Installed files are hard links into rattler's own cache. Keeping that would keep their damage too.
    downloads = draft / "downloads"
    await rattler.install(
        records, draft, cache_dir=downloads, alternative_target_prefix=final, show_progress=False
    )
    shutil.rmtree(downloads)
