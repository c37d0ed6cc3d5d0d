"""What a controller's Prometheus metrics say of its work, by the names that most frameworks use."""

import re

_LONGEST_TICK = 1.0  # client-go sets the gauge of a running reconcile twice a second


def reconcile_errors(metrics: str, kind: str = "") -> dict[str, float]:
    """By series. Where one of several controllers is named after the kind, only its errors count."""
    counts = dict(_series(metrics, r"reconcil\w*_(?:errors|failures?)(?:_total)?"))
    return {each: count for each, count in counts.items() if f'"{kind.lower()}' in each.lower()} or counts


class WorkQueues:
    """Each has a gauge of its oldest reconcile. One that was shut down keeps that value, and its depth."""

    def __init__(self) -> None:
        self._since: dict[tuple[str, float], float] = {}

    def running(self, metrics: str, now: float) -> list[float]:
        """For how many seconds each has run, of those that have not stood still."""
        shown = _series(metrics, "workqueue_longest_running_processor_seconds")
        self._since = {each: self._since.get(each, now) for each in shown}
        return [
            lasted for (_, lasted), since in self._since.items() if lasted and now - since < _LONGEST_TICK
        ]

    def have_work(self, metrics: str, now: float) -> bool:
        """A worker is active, or a reconcile is waiting for its turn."""
        if self.running(metrics, now) or any(count for _, count in _series(metrics, "_active_workers")):
            return True
        shut_down = {_queue_of(series) for series, lasted in self._since if lasted}
        depths = _series(metrics, "workqueue_depth")
        return any(depth and _queue_of(series) not in shut_down for series, depth in depths)


def _queue_of(series: str) -> str:
    named = re.search(r'\bname="[^"]*"', series)
    return series.partition("workqueue_")[0] + (named[0] if named else "")


def _series(metrics: str, ending: str) -> list[tuple[str, float]]:
    """Those whose names end so. The ending is searched for first, as there may be megabytes of others."""
    found = re.finditer(rf"(?:{ending})(?:\{{.*\}})? (\S+)$", metrics, re.MULTILINE)
    series = ((metrics[metrics.rfind("\n", 0, it.start()) + 1 : it.start(1) - 1], it[1]) for it in found)
    return [(name, float(value)) for name, value in series if not name.startswith("#")]
