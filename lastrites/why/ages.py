"""Lengths of time, written as kubectl writes them."""

import re
from datetime import timedelta
from functools import lru_cache

from lastrites.errors import BadInput

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)([dhms])")


def parse_age(text: str) -> timedelta:
    if text != "0" and not re.fullmatch(f"(?:{_PART.pattern}){{1,4}}", text):
        raise BadInput(f"{text!r} is not an age: write one like 90s, 10m, 1h30m or 2d")
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text)))


@lru_cache
def format_age(age: timedelta) -> str:
    """The two largest units."""
    left = max(int(age.total_seconds()), 0)
    parts: list[str] = []
    for unit, size in _SECONDS.items():
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:2]) or "0s"
