"""Programs from conda-forge, installed into the cache by py-rattler so that users need no conda."""

import asyncio
import shutil
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from packaging.version import Version

from lastrites.errors import BadInput, LastritesError
from lastrites.host import cache

_CHANNEL = "conda-forge"
T = TypeVar("T")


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

    def look_up(draft: Path) -> None:
        offered = versions(name)
        fitting = [each for each in offered if not series or f"{each}.".startswith(f"{series}.")]
        if not fitting:
            newest = ", ".join(offered[-12:]) or "nothing for this platform"
            raise BadInput(f"{_CHANNEL} has no {name} {series}. It has: {newest}")
        (draft / "version").write_text(fitting[-1])

    if cache.is_whole(cache.entry(f"conda/{name}-{series}")):
        return series
    answer = cache.cached(f"conda/newest-{name}-{series}", f"looking up {name} {series}".strip(), look_up)
    return (answer / "version").read_text()


def versions(name: str) -> list[str]:
    """Every version on offer for this platform, oldest first."""
    return sorted(_run(f"looking up {name}", _versions(name)), key=Version)


def _run(doing: str, work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except Exception as error:  # rattler's errors share no base class
        raise LastritesError(f"{doing} from {_CHANNEL} failed: {error}") from error


async def _versions(name: str) -> set[str]:
    import rattler

    gateway = rattler.Gateway(cache_dir=cache.entry("conda/index"))
    found = await gateway.query([_CHANNEL], [rattler.Subdir.current()], [name], recursive=False)
    return {str(record.version) for records in found for record in records}


async def _install(spec: str, draft: Path, final: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=cache.entry("conda/index"))
    records = await rattler.solve(
        [_CHANNEL], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    # Installed files are hard links into rattler's own cache. Keeping that would keep their damage too.
    downloads = draft / "downloads"
    await rattler.install(
        records, draft, cache_dir=downloads, alternative_target_prefix=final, show_progress=False
    )
    shutil.rmtree(downloads)
