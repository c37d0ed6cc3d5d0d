"""A reconcile that waits for something writes nothing, so only metrics tell it from one that has ended."""

from collections.abc import Callable

from lastrites import timeouts
from lastrites.contract.samples import Samples
from lastrites.deploy.installation import Installation
from lastrites.facts.metrics import WorkQueues

_LONGEST = 90


class Reconciles:
    def __init__(self, samples: Samples, installation: Installation) -> None:
        self._samples, self._installation, self._run = samples, installation, samples.cluster.run
        self._queues = WorkQueues()

    def is_at_work(self) -> bool:
        return self._queues.have_work(self._metrics(), self._run.history.seconds)

    def await_idle(self, window: float | None = None) -> None:
        """It is quiet, and no reconcile keeps it from hearing of what has happened."""
        window = window or self._run.liveness.lag_seconds or None
        if self.await_a_lull(window) and self._outwait_a_long_one():
            self._run.liveness.await_quiet(window, since=self._run.history.seconds)

    def await_a_lull(self, window: float | None = None) -> bool:
        """Returns whether it is still at work. One that polls always is, so this wait is short."""
        run = self._run
        run.liveness.await_quiet(window)
        deadline = run.waiter.clock() + 3 * run.liveness.retry_seconds
        while (is_busy := self.is_at_work()) and run.waiter.clock() < deadline:
            run.liveness.await_quiet(since=run.history.seconds)
        return is_busy

    def long_one(self) -> float:
        """For how many seconds one has been under way, if it began after the first sample came. Else 0."""
        history, first = self._run.history, self._samples.all[:1]
        lasted, age = self._queues.running(self._metrics(), history.seconds), history.seconds
        age -= history.entries[first[0].since - 1].seconds if first else age
        return max(
            (each for each in lasted if 2 * self._run.liveness.retry_seconds <= each <= age), default=0
        )

    def give_more_time(self, is_done: Callable[[], bool], seconds: float) -> None:
        """If a long one is in the way. It may predate the last change, so the next is waited for too."""
        run = self._run
        for _ in ("this one", "the next"):
            if not (lasted := self._outwait_a_long_one(is_done)):
                return
            if run.waiter.until(is_done, timeouts.scaled(seconds)):
                run.remarks.warn(
                    f"it had to wait for one reconcile of {run.subject.name}, of over {lasted:.0f} s"
                )
                return

    def _outwait_a_long_one(self, is_needless: Callable[[], bool] = lambda: False) -> float:
        """Returns for how long it was seen to run, or 0 if there is none or it does not end."""
        run = self._run
        deadline, longest = run.waiter.clock() + timeouts.scaled(_LONGEST), 0.0
        while not (is_needless() or run.faults.holding) and (lasted := self.long_one()):
            if run.waiter.clock() >= deadline:
                run.remarks.warn(f"one reconcile of {run.subject.name} has not ended in {lasted:.0f} s")
                return 0
            longest = max(longest, lasted)
            run.waiter.until(is_needless, run.liveness.retry_seconds)  # so the next is met while it is short
        return longest

    def _metrics(self) -> str:
        return "\n".join(each.metrics() for each in self._installation.controllers.values())
