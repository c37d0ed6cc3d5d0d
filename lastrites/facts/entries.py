"""The entries that samples have in an object which they share, such as a ConfigMap with a key for each."""

import base64
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from lastrites.facts.objects import is_live
from lastrites.facts.problems import Problem
from lastrites.history.entries import Key, Revision, Write
from lastrites.history.history import History
from lastrites.kube.kinds import SECRET

_SEPARATOR = re.compile(r"[\s,;]+")

Look = Callable[[Key, int], Revision | None]  # at an object, as it was at a moment


class Life(NamedTuple):
    """A sample's, in moments of the history."""

    key: Key
    uid: str
    began: int
    ready: int | None
    ended: int  # and the subject had settled


class _Word(NamedTuple):
    field: str
    text: str
    is_listed: bool  # in a list or as a key, and so not a value that the next sample would write over


def changes(history: History, actors: Collection[str], first_sample: int) -> Iterator[Write]:
    """The subject's writes since that moment, without those that left an object as it was before."""
    writes = [it for it in history.entries[:] if isinstance(it, Write) and it.actor in actors]
    old = {(it.key, it.resource_version) for it in writes if it.index < first_sample and it.resource_version}
    later = (each for each in writes if each.index >= first_sample and not each.refused)
    return (each for each in later if (each.key, each.resource_version) not in old)


def changed_for(writes: Iterable[Write], life: Life, look: Look) -> list[Key]:
    """What the subject wrote to during that life, and what has since named the sample or been larger."""
    keys = dict.fromkeys(each.key for each in writes if life.began <= each.index < life.ended)

    def has_gained(key: Key) -> bool:
        before, after = (_content(look, key, each) for each in (life.began, life.ended))
        return bool(_naming(after, life)) or _size(after) > _size(before)

    return [key for key in keys if not (key.is_event or key.is_lease) and has_gained(key)]


def left_in(look: Look, key: Key, sample: Life, other: Life) -> Problem | None:
    """`other` is a sample that was deleted undisturbed. It shows whether each gets an entry of its own."""
    before, during, after = (_content(look, key, it or 0) for it in (other.began, other.ready, other.ended))
    left, its_own = _content(look, key, sample.ended), _naming(during, other)
    if named := _naming(left, sample):
        # A field such as `lastSeen` names one sample after another.
        is_a_marker = not named[0].is_listed and not _naming(during, sample) and _naming(after, other)
        field = named[0].field if its_own and not is_a_marker else ""
    else:
        old = set(before)
        new = [each for each in during if each not in old and not each.field.startswith("status")]
        never_shrank = _size(left) >= _size(_content(look, key, sample.ready or 0)) > 0
        is_a_leak = _size(during) > _size(before) and (_size(after) > _size(before) or never_shrank)
        field = new[0].field.partition(".")[0] if new and is_a_leak and not its_own else ""
    shown = look(key, sample.ended)
    return Problem("leaked", key, (shown,), field, sample.key) if shown and field else None


def _content(look: Look, key: Key, moment: int) -> list[_Word]:
    """Finalizers and owner references are no part of it, as they are judged for what they do."""
    if not (revision := look(key, moment)) or not is_live(revision):
        return []
    found, marks = revision.object, {name: revision.metadata.get(name) for name in ("labels", "annotations")}
    if (key.group, key.kind) == (SECRET.group, SECRET.name):
        data = (found.get("data") or {}).items()
        found = {"data": {name: base64.b64decode(each).decode(errors="replace") for name, each in data}}
    return list(_words(found | {"metadata": marks}, "", is_listed=False))


def _naming(words: list[_Word], life: Life) -> list[_Word]:
    return [each for each in words if life.key.name in each.text or life.uid in each.text]


def _size(words: list[_Word]) -> int:
    """Without the status, whose messages grow and shrink."""
    return sum(not each.field.startswith("status") for each in words)


def _words(value: Any, field: str, *, is_listed: bool) -> Iterator[_Word]:
    if isinstance(value, dict):
        for key, each in value.items():
            inner = f"{field}.{key}".lstrip(".")
            yield _Word(inner, key, is_listed=True)
            if not key.lower().endswith("conditions"):
                yield from _words(each, inner, is_listed=is_listed)
    elif isinstance(value, list):
        for each in value:
            yield from _words(each, field, is_listed=True)
    elif value is not None:
        yield from (_Word(field, each, is_listed) for each in _SEPARATOR.split(str(value)))
