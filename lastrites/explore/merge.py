"""The findings of a search's shards, as those of one search. `lastrites report` calls this."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lastrites.errors import BadInput
from lastrites.explore.findings import FINDINGS_FILE, FORMAT, STANDINGS
from lastrites.explore.output import summary
from lastrites.host.files import read_text, write_atomically
from lastrites.kube.kinds import Json
from lastrites.results.evidence import distinct_name

_SAME_IN_EVERY_SHARD = ("workload", "subject", "kubernetes", "backend", "seed")
_ADDED_UP = ("plans", "controls", "inconclusive", "errors")
_JOINED = ("planned", "trials")

Shard = tuple[Path, Json]


def read_searches(folders: Iterable[Path]) -> list[list[Shard]]:
    """The shards of each search among these results folders. Of two for one shard, the later counts."""
    searches: dict[str, dict[tuple[int, ...], Shard]] = defaultdict(dict)
    for folder in folders:
        if (path := folder / FINDINGS_FILE).exists():
            try:
                found = {"shard": [1, 1], "dismissed": []} | json.loads(read_text(path))
                if found["format"] != FORMAT:
                    raise ValueError(f"it has format {found['format']!r}, and this lastrites reads {FORMAT}")
                which, shards = map(int, found["shard"])
                _merged([(folder, found)])  # so that damage shows before anything is written
                search = json.dumps([shards, *(found[name] for name in _SAME_IN_EVERY_SHARD)])
            except (ValueError, KeyError, TypeError) as error:
                raise BadInput(f"{path} is damaged, or was not written by lastrites: {error}") from None
            searches[search][which, shards] = folder, found
    return [[shards[each] for each in sorted(shards)] for shards in searches.values()]


def write_searches(searches: Sequence[Sequence[Shard]], folder: Path) -> Iterator[str]:
    """Write each as one findings.json, and sum it up. Several searches get a folder each."""
    for number, shards in enumerate(searches, 1):
        if [each.resolve() for each, _ in shards] == [folder.resolve()]:
            continue
        found, homes = _merged(shards)
        target = (
            folder / "searches" / distinct_name(f"{number}-{found['workload']}") if searches[1:] else folder
        )
        for finding in (each for standing in STANDINGS for each in found[standing]):
            for path in filter(None, (finding["scenario"], finding["evidence"])):
                _copy(homes[finding["id"]], target, path)
        write_atomically(target / FINDINGS_FILE, json.dumps(found, indent=1) + "\n")
        yield from summary(target, found)
        yield from (f"Shard {each} is missing." for each in _missing(shards))


def _merged(shards: Sequence[Shard]) -> tuple[Json, dict[str, Path]]:
    """Also the folder in which each finding's files are."""
    parts = [found for _, found in shards]
    merged = {**parts[0], "shard": [1, 1], **{name: [] for name in STANDINGS}}
    merged["complete"] = all(each["complete"] for each in parts) and not _missing(shards)
    merged |= {name: sum(each[name] for each in parts) for name in _ADDED_UP}
    merged |= {name: [item for each in parts for item in each[name]] for name in _JOINED}
    versions = defaultdict(list)
    for standing in STANDINGS:  # one shard's confirmation stands for all
        for home, found in shards:
            for each in found[standing]:
                versions[each["id"]].append((standing, home, each))
    homes = {}
    for name in sorted(versions):
        (standing, homes[name], best), *others = versions[name]
        alike = [each for its, _, each in others if standing == "dismissed" or its != "dismissed"]
        more = [fault for each in alike for fault in (each["fault"], *each["other_faults"])]
        merged[standing].append(best | {"other_faults": [*best["other_faults"], *more]})
    return merged, homes


def _missing(shards: Sequence[Shard]) -> list[str]:
    present, total = {found["shard"][0] for _, found in shards}, shards[0][1]["shard"][1]
    return [f"{each}/{total}" for each in range(1, total + 1) if each not in present]


def _copy(source: Path, target: Path, path: str) -> None:
    """Results come from other people, so no path may lead outside either folder."""
    found, copy = (source / path).resolve(), (target / path).resolve()
    if source.resolve() not in found.parents or target.resolve() not in copy.parents or found == copy:
        return
    if found.is_dir():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(found, copy, symlinks=True)
    elif found.exists():
        write_atomically(copy, read_text(found))
