"""Whether a subject has finished with an object, or is only repeating an error."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from lastrites.facts.refusals import standing_refusals
from lastrites.history.entries import Entry, Key, Log, Revision, Write
from lastrites.history.history import History
from lastrites.kube.kinds import dig

# As zap, logrus, klog, Python, Java and Rust write it.
_LEVEL = re.compile(
    r"""(?i:(?:level(?:name)?|severity|lvl)["']?\s*[:=]\s*["']?([a-z]+))|^([IWEF])\d{4} """
    r"|\b(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\b"
)
_GRAVE = ("e", "f", "error", "fatal", "severe", "critical", "panic", "dpanic")
_FAILS = re.compile(r"(?i:\b(?:error|fail(?:s|ed|ure)?|cannot|unable|traceback)\b)|\w(?:Error|Exception)\b")
_LOST_RACE = "the object has been modified"
# The second is a failure all the same if its line keeps coming.
_CACHE_LAGGED = re.compile(rf'{_LOST_RACE}|" already exists')
# Also what Go's servers say of our own probes.
_HARMLESS = re.compile(
    rf"{_LOST_RACE}|TLS handshake error .*(?:EOF|an HTTP request to an HTTPS|bad certificate)"
)
_RETRY = re.compile(
    r"(?i)\bwill (?:be )?(?:re)?tr[yi]|\bre-?queu|\b(?:re)?try(?:ing)?(?: again)? (?:in|after)\b"
)
_RECONCILE_FAILED = re.compile(
    r"(?i)reconcil\w* (?:error|fail)|(?:error|fail)\w* (?:\w+ )?(?:reconcil|sync|event processing)"
    r"|handler \S+ failed"
)
_VARYING = re.compile(r"[0-9a-f-]*\d[0-9a-f-]*")
_BACK_OFF_TRIES, _BACK_OFF_FACTOR = 6, 1.4
_EVENT_BURST = 25  # after so many about one object, client-go sends one in five minutes


@dataclass(frozen=True)
class Failure:
    """One error, each time that it showed."""

    signs: tuple[Entry, ...]
    is_about_the_sample: bool
    is_a_refusal: bool = False
    may_be_muted: bool = False  # so its silence says nothing

    @property
    def last(self) -> Entry:
        return self.signs[-1]

    @property
    def is_admitted(self) -> bool:
        """One error in a log or one warning may be harmless, but this means that it has not finished."""
        return self.is_a_refusal or self.promises_a_retry

    @property
    def promises_a_retry(self) -> bool:
        said = str(self.last).partition('"stacktrace"')[0]  # a function there may be named Requeue
        return bool(_RETRY.search(said))

    @property
    def ended_a_reconcile(self) -> bool:
        """So it was not swallowed by a client that tries again on its own."""
        return isinstance(self.last, Revision) or (
            isinstance(self.last, Log) and bool(_RECONCILE_FAILED.search(self.last.text))
        )

    def next_due(self, least: float) -> float:
        """By when it would show again, on the history's clock, if the subject doubles its pauses."""
        pause = max((b.seconds - a.seconds for a, b in pairwise(self.signs[-3:])), default=0)
        return self.last.seconds + max(least, 2.5 * pause)


def failures(
    history: History, actors: Collection[str], sample: Key, since: int, counted: Iterable[Log] = ()
) -> list[Failure]:
    """Logged errors, warnings about the sample, refused writes and those repeated with a back-off.

    `counted` are the rises of an error metric. The latest failure comes last.
    """
    signs: dict[Hashable, list[Entry]] = defaultdict(list)
    tries: dict[Hashable, list[Entry]] = defaultdict(list)
    events: list[int] = []
    for entry in history.entries[since:]:
        if entry.canary and sample.name not in str(entry):
            continue
        if isinstance(entry, Log) and entry.actor in actors and _is_an_error(entry.text):
            signs[pattern(entry)].append(entry)
        elif isinstance(entry, Revision) and (event_type := _event_type(entry, sample)) is not None:
            events.append(entry.index)
            if event_type != "Normal":
                signs[entry.object.get("reason")].append(entry)
        elif isinstance(entry, Write) and _is_work(entry, actors):
            tries[_target(entry)].append(entry)
    signs |= {target: each for target, each in tries.items() if _backs_off(each)}
    muted = set(events[_EVENT_BURST - 2 :]) if len(events) >= _EVENT_BURST else ()
    found = [
        Failure(tuple(each), _is_about(each[-1], sample), may_be_muted=each[-1].index in muted)
        for each in signs.values()
    ]
    for each in standing_refusals(history, actors, since):
        tried = (each.last,) if each.first is each.last else (each.first, each.last)
        found.append(Failure(tried, is_about_the_sample=True, is_a_refusal=True))
    if rises := tuple(counted):
        found.append(Failure(rises, is_about_the_sample=True))
    return sorted(found, key=lambda each: each.last.seconds)


def last_progress(history: History, actors: Collection[str], sample: Key, since: int) -> float:
    """When it last did something new and succeeded, on the history's clock. A failure before that is over."""
    return max((each.seconds for each in _progress(history.entries[since:], actors, sample)), default=0)


def harmless_errors(entries: Iterable[Entry], actor: str, sample_came: int) -> int:
    """How many reconciles failed before the sample came, or as a cache lagged. A metric counts those too."""
    lines = (each for each in entries if isinstance(each, Log) and each.actor == actor)
    failed = (each for each in lines if _RECONCILE_FAILED.search(each.text))
    return sum(each.index < sample_came or bool(_CACHE_LAGGED.search(each.text)) for each in failed)


def pattern(line: Log) -> str:
    """What two lines about the same thing have in common."""
    return _VARYING.sub("", line.text)


def _progress(entries: Iterable[Entry], actors: Collection[str], sample: Key) -> Iterator[Entry]:
    done: set[Hashable] = set()
    for entry in entries:
        if isinstance(entry, Write) and _is_work(entry, actors):
            # A framework may note a failure on the sample itself.
            if not entry.refused and entry.key != sample and _target(entry) not in done:
                done.add(_target(entry))
                yield entry
        elif isinstance(entry, Revision) and _event_type(entry, sample) == "Normal":
            said = entry.object.get("reason"), entry.object.get("message")
            if said not in done:
                done.add(said)
                yield entry


def _is_an_error(line: str) -> bool:
    level = next(filter(None, found.groups())).lower() if (found := _LEVEL.search(line)) else "w"
    sounds_bad = level in _GRAVE or (level[0] == "w" and bool(_FAILS.search(line)))
    return sounds_bad and not _HARMLESS.search(line)


def _event_type(revision: Revision, sample: Key) -> str | None:
    about = dig(revision.object, "involvedObject") if revision.key.is_event and not revision.deleted else None
    is_ours = about and (about.get("kind"), about.get("name")) == (sample.kind, sample.name)
    return str(revision.object.get("type", "Normal")) if is_ours else None


def _is_about(sign: Entry, sample: Key) -> bool:
    return not isinstance(sign, Log) or sample.name in sign.text


def _is_work(write: Write, actors: Collection[str]) -> bool:
    return write.actor in actors and write.resource != "events" and not write.key.is_lease


def _target(write: Write) -> Hashable:
    return write.verb, write.key, write.subresource, write.fields


def _backs_off(tries: list[Entry]) -> bool:
    """Ever longer pauses are what a work queue does after an error, and a heartbeat never."""
    pauses = [b.seconds - a.seconds for a, b in pairwise(tries[-_BACK_OFF_TRIES:])]
    return len(tries) >= _BACK_OFF_TRIES and all(b >= _BACK_OFF_FACTOR * a for a, b in pairwise(pauses[1:]))
