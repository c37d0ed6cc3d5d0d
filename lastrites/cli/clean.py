"""`lastrites clean`: remove the cache, and what a killed run left behind."""

import argparse
import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil

from lastrites.environment.existing import backend as existing
from lastrites.environment.existing.ownership import named
from lastrites.environment.kind import tools as kind_tools
from lastrites.errors import LastritesError
from lastrites.host import cache, leftovers
from lastrites.text import printable


def main(args: list[str]) -> int:
    description = "Remove the cache, and what killed runs left behind. A live run is never touched."
    parser = argparse.ArgumentParser("lastrites clean", description=description, allow_abbrev=False)
    option = parser.add_mutually_exclusive_group().add_argument
    option("--keep-cache", action="store_true", help="remove only what killed runs left")
    option("--kubeconfig", type=Path, metavar="FILE", help="clean only this existing cluster")
    options = parser.parse_args(args)
    done = None
    for done in _clean(options.kubeconfig, keep_cache=options.keep_cache):
        print(printable(done), flush=True)
    if not done:
        print("Nothing to remove.")
    return 0


def _clean(kubeconfig: Path | None, *, keep_cache: bool) -> Iterator[str]:
    if kubeconfig:
        outcome = existing.remove_leftovers(kubeconfig.expanduser())
        yield from (f"Removed {named([each])}." for each in outcome.removed)
        yield from (f"{each}." for each in outcome.notices)
        return
    yield from _clean_workspaces()
    try:
        yield from _clean_kind()  # before the cache goes, and its kind with it
    except kind_tools.NoEngine:
        pass
    except LastritesError as error:
        yield f"Could not clean up kind's clusters: {error}"
    if not keep_cache and cache.home().exists():
        megabytes = cache.size() / 1e6
        cache.remove()
        yield f"Removed the cache {cache.home()} ({megabytes:.0f} MB)."


def _clean_workspaces() -> Iterator[str]:
    folders = leftovers.abandoned_workspaces()
    for process in leftovers.processes_of(folders):
        with contextlib.suppress(psutil.NoSuchProcess):
            name = process.name()
            process.kill()
            yield f"Stopped {name} (process {process.pid}), left by a killed run."
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        yield f"Could not remove {folder}." if folder.exists() else f"Removed {folder}."


def _clean_kind() -> Iterator[str]:
    # Any kind that made a cluster for us is on PATH or in the cache, so none is ever downloaded.
    if kind := kind_tools.kind_at_hand():
        kind_tools.find_engine()
        for name in kind_tools.abandoned_clusters(kind):
            kind_tools.delete_cluster(kind, name)
            yield f"Deleted the kind cluster {name}, left by a killed run."
