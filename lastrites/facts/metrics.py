"""What a controller's Prometheus metrics say of its work, by the names that most frameworks use."""

import re

_ERRORS = re.compile(r"^(\w*reconcil\w*_(?:errors|failures?)(?:_total)?(?:\{.*\})?) (\S+)$", re.MULTILINE)
_AT_WORK = re.compile(r"^\w*(?:workqueue_depth|_active_workers)(?:\{.*\})? (\S+)$", re.MULTILINE)
_LONGEST = re.compile(r"^\w*workqueue_longest_running_processor_seconds(?:\{.*\})? (\S+)$", re.MULTILINE)


def reconcile_errors(metrics: str, kind: str = "") -> dict[str, float]:
    """By series. Where one of several controllers is named after the kind, only its errors count."""
    counts = {series: float(count) for series, count in _ERRORS.findall(metrics)}
    return {each: count for each, count in counts.items() if f'"{kind.lower()}' in each.lower()} or counts


def is_at_work(metrics: str) -> bool:
    """A reconcile is under way, or waiting for its turn."""
    return any(map(float, _AT_WORK.findall(metrics))) or any(reconcile_seconds(metrics))


def reconcile_seconds(metrics: str) -> list[float]:
    """For each work queue, how long the oldest reconcile under way has run."""
    return list(map(float, _LONGEST.findall(metrics)))
