"""`lastrites clean`: remove the cache, and what a killed run left behind. A live run is never touched."""

import argparse
import contextlib
import shutil
from pathlib import Path

import psutil

from lastrites.backends import kind_tools
from lastrites.errors import LastritesError
from lastrites.host import cache, leftovers
from lastrites.text import printable


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser("lastrites clean", description=__doc__ and __doc__.partition(": ")[2])
    option = parser.add_mutually_exclusive_group().add_argument
    option("--keep-cache", action="store_true", help="remove only what killed runs left")
    options = parser.parse_args(args)
    done = _clean_workspaces() + _clean_kind()
    if not options.keep_cache and cache.home().exists():
        megabytes = cache.size() / 1e6
        cache.remove()
        done += _say(f"Removed the cache {cache.home()} ({megabytes:.0f} MB).")
    if not done:
        _say("Nothing to remove.")
    return 0


def _clean_workspaces() -> int:
    done, folders = 0, leftovers.abandoned_workspaces()
    processes = leftovers.processes_of(folders)
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            name = process.name()
            process.kill()
            done += _say(f"Stopped {name} (process {process.pid}), left by a killed run.")
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        done += _say(f"Could not remove {folder}." if folder.exists() else f"Removed {folder}.")
    return done


def _clean_kind() -> int:
    kind = _kind_at_hand()
    if kind is None:
        return 0
    try:
        kind_tools.find_engine()
        names = kind_tools.abandoned_clusters(kind)
        for name in names:
            kind_tools.delete_cluster(kind, name)
            _say(f"Deleted the kind cluster {name}, left by a killed run.")
    except kind_tools.NoEngine:
        return 0
    except LastritesError as error:
        return _say(f"Could not clean up kind's clusters: {error}")
    return len(names)


def _kind_at_hand() -> Path | None:
    """Any kind that made a cluster for us is on PATH or in the cache, so none is ever downloaded."""
    if own := kind_tools.installed_kind():
        return own[0]
    return next(cache.home().glob("conda/kubernetes-kind-*/bin/kind"), None)


def _say(text: str) -> int:
    print(printable(text))
    return 1
