"""The terminal summary: for each report, what happened, in plain words."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from lastrites.results.acceptance import check_of
from lastrites.results.result import Result, TestedSample
from lastrites.results.verdict import FAILING, VERDICTS
from lastrites.text import counted

_COLOURS = {"pass": "green", "fixed": "green", "reproduced": "yellow", "skipped": "light"}
MODEL_NOTE = "(model) marks results from a model of the controllers, not from upstream's own code."
_WIDEST_FACT = 420
_WIDEST_GIST = 240
_MOST_DEPENDENTS = 6
_MOST_STEPS = 5
_PLAINEST = "deleted_cleanly"
_INDENT = " " * 13

Line = tuple[str, str | None]  # with its style


def colour(verdict: str) -> str:
    return _COLOURS.get(verdict, "red")


def setting(rows: Sequence[Result]) -> str:
    return "; ".join(dict.fromkeys(f"Kubernetes {row.kubernetes}, {row.backend} back end" for row in rows))


def summary(
    rows: Sequence[Result], *, in_full: bool, listed: bool = False, advice: Sequence[str] = ()
) -> Iterator[Line]:
    """A failure is always told in full. Of verdicts that were `listed`, only those with news come again."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.report, row.subject.name)):
        groups[
            f"{row.subject}: {row.report.title} {row.report.url}" if row.report else str(row.subject)
        ].append(row)
    told: set[str] = set()
    for heading, members in groups.items():
        yield heading, "bold"
        if listed and not in_full:
            yield from ((f"  tested: {each.naming(_MOST_DEPENDENTS)}", None) for each in _samples(members))
        common = _common_warnings(members)
        yield from ((f"  warning for {whom}: {shortened(each)}", "yellow") for each, whom in common.items())
        for row in members:
            own = [each for each in row.warnings if each not in common]
            if listed and not (in_full or own or row.verdict in FAILING):
                continue
            yield verdict_line(row), colour(row.verdict)
            yield from ((f"{_INDENT}warning: {shortened(each)}", "yellow") for each in own)
            said = _details(row, told, in_full) if in_full or row.fails() else _gist(row)
            if not in_full and row.fails() and (plain := _failed_alike(row, members)):
                said = [f"as in {plain.scenario}, so mend that first"]
            yield from ((_INDENT + line, None) for line in said)
    if any(row.subject.origin == "model" for row in rows):
        yield MODEL_NOTE, None
    if advice:
        yield from (("", None), (advice[0], "bold"), *((line, None) for line in (*advice[1:], "")))
    if gaps := untested(rows):
        yield "Not tested", "bold"
        for why, scenarios in gaps.items():
            yield from (
                (f"  {', '.join(scenarios) or 'by any check'}", "light"),
                (_INDENT + shortened(why), None),
            )
    brief = not in_full and any(row.is_known for row in rows)
    yield totals(rows) + (". Add -v for the whole evidence." if brief else ""), "bold"


def verdict_line(row: Result) -> str:
    return f"  {row.verdict:<11}{row.scenario}{' (accepted)' if row.is_accepted else _bug_note(row)}"


def untested(rows: Sequence[Result]) -> dict[str, list[str]]:
    """Those that were skipped or had nothing to bite on, by the reason. An empty list stands for all."""
    gaps: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        for why in [row.message] if row.verdict == "skipped" else row.untested:
            gaps[" ".join(why.split())][row.scenario] = None
    judged = {row.scenario for row in rows if row.verdict not in ("skipped", "error")}

    def names(scenarios: Collection[str]) -> list[str]:
        """A check's own name stands for all its samples."""
        partly = {check_of(row.scenario) for row in rows if row.scenario not in scenarios}
        return list(dict.fromkeys(it if check_of(it) in partly else check_of(it) for it in scenarios))

    return {why: [] if len(its) > 2 and its.keys() == judged else names(its) for why, its in gaps.items()}


def totals(rows: Sequence[Result], noun: str = "scenario") -> str:
    counts = Counter(row.standing for row in sorted(rows, key=lambda row: VERDICTS.index(row.verdict)))
    parts = ", ".join(f"{number} {each}" for each, number in counts.items())
    return counted(len(rows), noun) + (f": {parts}" if parts else "")


def shortened(line: str) -> str:
    """Log lines give their cause at the start and their subject at the end."""
    return line if len(line) <= _WIDEST_FACT else f"{line[:300]} … {line[-100:]}"


def _bug_note(row: Result) -> str:
    if not row.bug or row.verdict not in ("reproduced", "regressed", "fixed"):
        return ""
    url = "" if row.report and row.report.url == row.bug.url else f" {row.bug.url}"
    return (" (disputed)" if row.bug.disputed else "") + url


def _failed_alike(row: Result, rows: Sequence[Result]) -> Result | None:
    """If a plain deletion shows the same, the hardship is not the cause and its usual cure would mislead."""
    name = _PLAINEST + row.scenario.removeprefix(check_of(row.scenario))
    plain = next((each for each in rows if each.scenario == name and each is not row and each.fails()), None)
    its, ours = ({(it.name, it.kind) for it in each.problems} if each else set() for each in (plain, row))
    return plain if ours and ours <= its else None


def _common_warnings(rows: Sequence[Result]) -> dict[str, str]:
    """What was left out of an operator's manifests, say, is told once, with how many it concerns."""
    ran = sum(bool(row.warnings) or row.verdict != "skipped" for row in rows)
    counts = Counter(each for row in rows for each in dict.fromkeys(row.warnings))
    return {
        each: "each" if count == ran else f"{count} of these" for each, count in counts.items() if count > 2
    }


def _samples(rows: Sequence[Result]) -> Iterable[TestedSample]:
    """Of each kind, the one that had the most dependents."""
    samples = [row.sample for row in reversed(rows) if row.sample]
    return {each.kind: each for each in sorted(samples, key=lambda it: len(it.dependents))}.values()


def _gist(row: Result) -> list[str]:
    """One line of evidence at most. Why it was skipped is told at the end."""
    said = " ".join(("; ".join(row.found) or row.message).split())
    if row.verdict == "skipped" or not said:
        return [f"tested: {row.sample.naming(_MOST_DEPENDENTS)}"] if row.sample and not said else []
    return [
        said if len(said) <= _WIDEST_GIST else f"{said[:_WIDEST_GIST]} …",
        *(f"accepted: {each}" for each in row.reasons),
    ]


def _outline(row: Result) -> str:
    """Each worker meets an error for itself, and between these lines it quotes other names and times."""
    lines, sample_file = row.message.splitlines(), row.scenario.removeprefix(check_of(row.scenario))
    return "\n".join([sample_file, *lines[:1], *lines[-1:]])


def _details(row: Result, told: set[str], in_full: bool) -> Iterator[str]:
    if row.verdict in ("fail", "regressed") and row.claim:
        yield f"claim: {row.claim}"
    if row.sample:
        yield f"tested: {row.sample if in_full else row.sample.naming(_MOST_DEPENDENTS)}"
    if row.bug and row.bug.disputed and _bug_note(row):
        yield f"disputed: {row.bug.disputed}"
    forms = {row.message} if in_full else {row.message, _outline(row)}
    if row.verdict == "error" and forms & told:
        yield "the same error as above"
    elif row.verdict != "skipped":
        told |= forms
        done = [] if row.verdict == "error" else row.done
        if not in_full and done[_MOST_STEPS:]:
            done = [f"{len(done) - _MOST_STEPS + 1} earlier steps, which -v shows", *done[1 - _MOST_STEPS :]]
        yield from (f"done: {shortened(each)}" for each in done)
        yield from map(shortened, row.explanation)
