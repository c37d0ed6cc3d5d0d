"""What has become of the things in an inventory, from one listing to the next. A line stands for a thing."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

_WORD = re.compile(r"[^\s,;|=\"'{}\[\]()]+")
# A state, a number, a time or an age. An identifier mixes letters and digits in other ways.
_MAY_CHANGE = re.compile(r"[A-Za-z_:-]+|[\d.:/TZ+-]+|(?:[\d.]+[A-Za-z%]{1,3})+")
_GOING = re.compile(
    r"(?i)(?:\w+:)?(?:(?:pending|scheduled|marked|being)[-_]?(?:for[-_]?)?)?"
    r"(?:delet|terminat|destroy|remov|deprovision)(?:e|ed|ing|ion)?"
    r"(?:[-_]?(?:in[-_]?progress|pending|scheduled|complete))?|shutting[-_]down"
)


def lines_of(listing: Iterable[str]) -> list[str]:
    """Of several that are alike, the later ones get a number."""
    seen: Counter[str] = Counter()
    found = []
    for line in filter(None, (" ".join(each.lstrip("\ufeff").split()) for each in listing)):
        seen[line] += 1
        found.append(line if seen[line] == 1 else f"{line} #{seen[line]}")
    return found


def rewritten(before: Collection[str], after: Collection[str]) -> dict[str, str]:
    """The earlier form of each line in which only a state or a number has changed.

    The two must share a word that no other line has, or nothing shows that they are about one thing.
    """
    gone, new = [it for it in before if it not in after], [it for it in after if it not in before]
    if not (gone and new):
        return {}
    once_before, once_after = _words_used_once(before), _words_used_once(after)
    by_word = {word: line for line in gone for word in _words(line) & once_before & once_after}
    later: dict[str, str] = {}
    for line in new:
        for old in (by_word[word] for word in sorted(_words(line)) if word in by_word):
            if all(map(_MAY_CHANGE.fullmatch, _words(old) ^ _words(line))):
                later.setdefault(old, line)
                break
    return {line: old for old, line in later.items()}


def is_going(line: str, first: str) -> bool:
    """It has gained a word such as `deleting` or `terminated`."""
    return any(map(_GOING.fullmatch, _words(line) - _words(first)))


def _words(line: str) -> set[str]:
    return set(_WORD.findall(line))


def _words_used_once(lines: Iterable[str]) -> set[str]:
    return {
        word for word, times in Counter(it for each in lines for it in _words(each)).items() if times == 1
    }
