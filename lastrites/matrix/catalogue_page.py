"""docs/catalogue.md: every known bug, written out from its scenarios."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from packaging.version import Version

from lastrites.matrix.catalogue import Listed
from lastrites.results.known_bug import EVERY_VERSION, KnownBug
from lastrites.subject import KUBERNETES

_REPORT = re.compile(r"https://github\.com/(.*)/(?:issues|pull)/(\d+)")  # other links are to the faulty code
_INTRODUCTION = """# The catalogue

{reported} upstream reports, and {unreported} bugs for which no report was found, each replayed by a scenario.
Search this page for what you see in your cluster.

*Affects* is read from upstream's source. *Seen* and *absent* are versions on which the scenario was run.
`lastrites list --markdown > docs/catalogue.md` writes this page from the scenarios.
"""


def catalogue_page(scenarios: Sequence[Listed]) -> str:
    by_subject: dict[str, dict[str, list[tuple[KnownBug, Listed]]]] = defaultdict(lambda: defaultdict(list))
    for each in scenarios:
        if bug := each.scenario.bug:
            by_subject[each.scenario.subject.name][bug.url].append((bug, each))
    are_reports = [bool(_REPORT.match(url)) for bugs in by_subject.values() for url in bugs]
    lines = [_INTRODUCTION.format(reported=sum(are_reports), unreported=are_reports.count(False))]
    for name in sorted(by_subject, key=lambda name: (name != KUBERNETES.name, name)):
        bugs = by_subject[name].values()
        is_model = next(iter(bugs))[0][1].scenario.subject.release_origin == "model"
        lines += [f"## {name}{' (a model of the controllers)' if is_model else ''}", ""]
        lines += [line for its in bugs for line in _entry(its)]
    return "\n".join(lines).rstrip("\n")


def _entry(scenarios: Sequence[tuple[KnownBug, Listed]]) -> Iterator[str]:
    bug, listed = next((each for each in scenarios if each[0].seen), scenarios[0])
    report = _REPORT.match(bug.url)
    title = f"{report[1]}#{report[2]}" if report else f"Not reported: {bug.url.rpartition('/')[2]}"
    yield from (f"### [{title}]({bug.url})", "", bug.symptom or listed.scenario.claim, "")
    affects = (
        "every version" if bug.affects == EVERY_VERSION else " or ".join(f"`{each}`" for each in bug.affects)
    )
    runs = {"Seen on": bug.seen, "Absent on": bug.passed}
    yield " ".join(
        [f"- Affects {affects}.", *(f"{word} {', '.join(its)}." for word, its in runs.items() if its)]
    )
    yield from [f"- Disputed: {bug.disputed}."] if bug.disputed else []
    yield from [f"- Workaround: {bug.workaround}"] if bug.workaround else []
    yield from ("", "```sh", *(_command(*each) for each in scenarios), "```", "")


def _command(bug: KnownBug, listed: Listed) -> str:
    """On the newest version on which it was seen."""
    subject, words = listed.scenario.subject, ["lastrites", "run", listed.nodeid]
    if version := max(bug.seen, key=Version, default=None):
        if subject is KUBERNETES:
            words += ["--kubernetes", version]
        elif subject.default.version != f"v{version}":
            words += ["--subject", f"{subject.name}=v{version}"]
    return shlex.join(words)
