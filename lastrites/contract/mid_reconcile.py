"""One sample after another is deleted just after one of the controller's first writes for it."""

from collections import Counter
from contextlib import nullcontext
from typing import NamedTuple

from lastrites.contract.ending import Ending
from lastrites.contract.hardships import disturb, ordinary_life, work_for_samples
from lastrites.contract.operator import Operator
from lastrites.errors import NotApplicable
from lastrites.history.entries import Write

_MOST_POINTS = 6


class _Point(NamedTuple):
    """The nth write of its sort. A count of all writes would differ with each lost race."""

    sort: str
    nth: int


def delete_after_each_write(operator: Operator, *, crash: bool) -> None:
    run, is_work = operator.run, work_for_samples(operator)
    life = ordinary_life(operator, "first").life
    entries = run.history.entries[life.began : life.ready]
    writes = [each for each in entries if isinstance(each, Write) and each.actor in operator.samples.actors]
    if not (points := _points(operator, [each for each in writes if is_work(each) and not each.refused])):
        raise NotApplicable(f"{operator.name} makes no write for a new sample that could be held")

    def cut(name: str, point: _Point) -> None:
        slow = disturb(
            operator, "hold-reply", "a reply", lambda it: is_work(it) and _sort(it) == point.sort, point.nth
        )
        with run.steps(
            f"another sample is created, and the controller's {point.sort} lands (number {point.nth})"
        ):
            sample = operator.submit_again(name)
            run.liveness.await_or_quiet(slow.answered, 2 * run.liveness.retry_seconds)

        then = ", which is killed and started again" * crash
        with run.steps(f"it is deleted before the reply reaches the controller{then}"):
            sample.delete()
            with operator.stopped() if crash else nullcontext():
                slow.release()

        Ending(operator, sample).all_goes()

    for number, point in enumerate(points, 1):
        cut(f"cut{number}", point)


def _points(operator: Operator, writes: list[Write]) -> list[_Point]:
    """Of many, the first of each sort, and those that the garbage collector would not undo."""
    history, seen = operator.run.history, Counter[str]()
    ranked = []
    for write in writes:
        seen[_sort(write)] += 1
        is_owned = any(each.metadata.get("ownerReferences") for each in history.revisions(write.key))
        ranked.append((seen[_sort(write)], is_owned, write.index, _Point(_sort(write), seen[_sort(write)])))
    return [each[-1] for each in sorted(sorted(ranked)[:_MOST_POINTS], key=lambda each: each[2])]


def _sort(write: Write) -> str:
    return f"{write.verb} of {write.resource}" + (f"/{write.subresource}" if write.subresource else "")
