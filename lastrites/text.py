"""Text from a cluster or a user, made safe to print."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub, Azure and TeamCity obey these in a job's log, the first even after white space.
_TO_A_CI_RUNNER = re.compile(r"^([^\S\n]*):(?=:[a-zA-Z-]+(?: |::))|#(?=#(?:vso|teamcity)?\[)", re.MULTILINE)


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a CI runner would obey, or XML would refuse."""
    text = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _TO_A_CI_RUNNER.sub(lambda found: f"{found[1] or ''}\\x{ord(found[0][-1]):x}", text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[str], most: int = 5) -> str:
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if distinct[most:] else "")


def nearest(word: str, known: Collection[str]) -> str:
    """A sentence to follow a complaint about the word."""
    close = difflib.get_close_matches(word.lower(), known, 1)
    return f" Did you mean {close[0]}?" if close else f" Choose from: {', '.join(sorted(known))}"


def unseen_in(lines: Sequence[str]) -> str:
    """A sentence to follow a syntax error at the last of these lines, if they look right and are not."""
    if any("\xa0" in each for each in lines[-2:]):
        return ". There is a no-break space, as text from a web page has: type a plain one"
    return ". There is a tab: indent with spaces" if any(re.match(" *\t", it) for it in lines[-1:]) else ""
