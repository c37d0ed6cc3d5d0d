"""From how a scenario ended to one of seven verdicts."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from lastrites.results.known_bug import KnownBug
    from lastrites.subject import Identity

# What the subject did, whatever was expected of it.
Outcome = Literal["right", "symptom", "wrong", "broken", "inapplicable"]
Verdict = Literal["pass", "fixed", "reproduced", "regressed", "fail", "error", "skipped"]

VERDICTS: tuple[Verdict, ...] = ("pass", "fixed", "reproduced", "regressed", "fail", "error", "skipped")
FAILING: tuple[Verdict, ...] = ("regressed", "fail", "error")


def judge(outcome: Outcome, bug: "KnownBug | None", subject: "Identity") -> Verdict:
    if outcome == "broken":
        return "error"
    if outcome == "inapplicable":
        return "skipped"
    if outcome == "right" and bug and bug.affects_version_of(subject):
        # Where the bug has been seen, a scenario that misses it no longer tests it.
        return "fail" if bug.was_seen_on(subject) else "fixed"
    if outcome == "right":
        return "pass"
    if outcome == "symptom" and bug:
        return "reproduced" if bug.affects_version_of(subject) else "regressed"
    return "fail"
