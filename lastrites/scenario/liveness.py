"""Silence proves nothing, unless the subject is shown to be alive and to have caught up."""

from collections.abc import Callable

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.facts.activity import Activity
from lastrites.history.conditions import Condition, Scan
from lastrites.history.history import History
from lastrites.proxy.faults import Faults
from lastrites.scenario.clusters import Clusters
from lastrites.scenario.outcomes import WrongState
from lastrites.scenario.waiting import Waiter
from lastrites.subject import KUBERNETES, Subject

# Given an unused name, it sets the subject a small task and returns the sign that the task is done.
Canary = Callable[[str], Condition]

_ROUND_BY_ITS_PART = 1.25


class Unsettled(LastritesError):
    """The subject ignores a canary or never goes quiet, so nothing can be said of what it left undone."""


def patience_with(subject: Subject) -> float:
    """A subject that is declared to be slow is given its time in every wait."""
    return timeouts.ASSERTION if subject is KUBERNETES else max(timeouts.ASSERTION, subject.timeout_seconds)


class Liveness:
    def __init__(
        self,
        subject: Subject,
        scenario_id: str,
        history: History,
        waiter: Waiter,
        faults: Faults,
        clusters: Clusters,
    ) -> None:
        self.canaries: list[Canary] = []
        self.is_compared = False  # with other runs, so only the workload and its faults may touch anything
        self._subject, self._scenario_id = subject, scenario_id
        self._history, self._waiter, self._faults, self._clusters = history, waiter, faults, clusters
        self._proving = False
        self.lag_seconds = 0.0  # how late it may answer a change, if it has been seen to be slow
        self.activity = Activity(history)

    @property
    def retry_seconds(self) -> float:
        declared = self._subject.retry_seconds
        return max(declared, timeouts.scaled(declared), self.lag_seconds)

    def saw_an_answer_after(self, seconds: float) -> None:
        """One that works on a timer is silent between its rounds. We saw only a part of one."""
        if seconds > self._subject.retry_seconds and not self.is_compared:
            self.lag_seconds = max(self.lag_seconds, _ROUND_BY_ITS_PART * seconds)

    @property
    def quiet_seconds(self) -> float:
        return max(self._subject.quiet_seconds, timeouts.scaled(self._subject.quiet_seconds))

    @property
    def patience(self) -> float:
        return patience_with(self._subject)

    def is_quiet(self, window: float | None = None, *, since: float = 0) -> bool:
        """Nothing has been going on for so long. `since` is the earliest start, on the history's clock."""
        silence = min(self.activity.silence, self._history.seconds - since)
        return silence >= (self.quiet_seconds if window is None else window)

    def await_quiet(self, window: float | None = None, *, since: float = 0) -> None:
        """A subject that retries is never quiet, so this wait has an end. `settle` insists."""
        longest = (window or self.quiet_seconds) + 2 * self.retry_seconds
        self._waiter.until(lambda: self.is_quiet(window, since=since), longest)
        self._clusters.catch_up()

    def await_or_quiet(self, expected: Condition, window: float) -> bool:
        """Whether it comes true before so long a silence shows that the subject will not bring it about."""
        search, began = Scan(self._history, expected, self._history.cursor), self._history.seconds
        self._waiter.until(
            lambda: search.found() or self.is_quiet(window, since=began), timeouts.scaled(self.patience)
        )
        if found := search.found():
            self._history.cursor = search.moment
        return found

    def canary_name(self) -> str:
        return self._history.canaries.register(self._scenario_id)

    def prove(self) -> None:
        # A subject whose call we hold is waiting for us, and a canary would only queue behind that call.
        if self._faults.holding or self._proving:
            return
        history, waiter = self._history, self._waiter
        cursor, patience, self._proving = history.cursor, waiter.patience, True
        waiter.patience = self.patience
        try:
            with history.claims.aside():
                for canary in self.canaries:
                    sign = canary(self.canary_name())
                    answer = Scan(history, sign, history.cursor)
                    if not waiter.until(answer.found, timeouts.scaled(waiter.patience)):
                        raise WrongState(sign.claim, sign.facts(history.now))
        except WrongState as ignored:
            raise Unsettled(
                f"{self._subject.name} ignored a canary, so its silence proves nothing\n{ignored}"
            ) from None
        finally:
            history.cursor, waiter.patience, self._proving = cursor, patience, False

    def settle(self, *, canary: bool = True) -> None:
        if canary:
            self.prove()
        since = (
            self._history.seconds * canary
        )  # another of its workers may still be in the middle of something
        if not self._waiter.until(lambda: self.is_quiet(since=since), timeouts.scaled(self.patience)):
            last = self._history.entries[-1]
            raise Unsettled(f"{self._subject.name} was never quiet for {self.quiet_seconds:g} s: {last}")
        self._clusters.catch_up()
        self._waiter.check()
