"""What a word without quotes means to Kubernetes, whose YAML is neither quite 1.1 nor 1.2."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(value: Scalar, words: str) -> dict[str, Scalar]:
    return {form: value for word in words.split() for form in (word, word.capitalize(), word.upper())}


_WORDS: dict[str, Scalar] = {
    "": None,
    **_spellings(None, "~ null"),
    **_spellings(True, "y yes on true"),
    **_spellings(False, "n no off false"),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")},
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})", re.I)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:e[-+]?[0-9]+)?", re.I)


def plain(text: str) -> Scalar:
    """Dates and `12:30` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if found["octal"] else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    return number(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


def number(text: str) -> int | float:
    """Go writes 1e+06 and 2.0 as whole numbers, so they fit an integer field."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def as_key(value: str | int | float | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
