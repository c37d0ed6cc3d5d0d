"""When a wait gives up. The clock moves only by the wait's own sleeps."""

from types import SimpleNamespace

import pytest

from lastrites import timeouts
from lastrites.errors import LastritesError


@pytest.mark.parametrize(("works_until", "given_up_after"), [(0, 10), (7, 17), (1000, 30)])
def test_time_counts_from_the_last_progress_but_not_for_ever(monkeypatch, works_until, given_up_after):
    sleeps = []
    clock = SimpleNamespace(monotonic=lambda: sum(sleeps), sleep=sleeps.append)
    monkeypatch.setattr(timeouts, "time", clock)
    monkeypatch.setattr(timeouts, "scale", 1)
    with pytest.raises(LastritesError, match=f"after {given_up_after} s, not ready"):
        timeouts.poll(lambda: False, 10, lambda: "not ready", lambda: max(0, sum(sleeps) - works_until))
