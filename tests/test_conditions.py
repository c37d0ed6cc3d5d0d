"""Conditions over generated histories, compared with the plainest possible reading of each."""

import threading

from hypothesis import given
from hypothesis import strategies as st

from lastrites.history.conditions import Scan, occurred, tally
from lastrites.history.entries import Key, Log, Revision
from lastrites.history.history import History
from lastrites.history.tracked import Tracked

NAMES = ("a", "b", "c")
changes = st.lists(st.tuples(st.sampled_from([*NAMES, "log"]), st.sampled_from(["red", "green", "gone"])))


def play(changes):
    """The history, and each object's colour at every moment."""
    history, states = History(), [{}]
    for name, colour in changes:
        found = {"metadata": {"uid": name}, "colour": colour}
        history.record(Log("x", colour) if name == "log" else Revision(key(name), found, colour == "gone"))
        states.append(states[-1] | ({} if name == "log" else {name: colour}))
    return history, states


def key(name):
    return Key("cluster", "", "Thing", "", name)


@given(changes, st.data())
def test_search_finds_the_first_moment_and_skips_none(changes, data):
    history, states = play(changes)
    since = data.draw(st.integers(0, history.now))
    a, b, c = (Tracked(history, key(name)) for name in NAMES)
    condition = (a.has("colour", value="red") & ~b.exists) | c.gone
    true_at = [
        moment
        for moment, state in enumerate(states)
        if (state.get("a") == "red" and state.get("b", "gone") == "gone") or state.get("c") == "gone"
    ]
    search = Scan(history, condition, since)
    first = next((moment for moment in true_at if moment >= since), None)
    assert (search.moment if search.found() else None) == first


@given(changes, st.integers(0, 3), st.randoms())
def test_tally_agrees_with_counting_at_any_moment_in_any_order(changes, wanted, random):
    history, states = play(changes)
    condition = tally(history, "red things", lambda each: each.object["colour"] == "red", wanted)
    for moment in random.sample(range(len(states)), len(states)):
        assert condition.holds(moment) == (list(states[moment].values()).count("red") == wanted)


@given(changes, st.integers(1, 3), st.integers(0, 5), st.randoms())
def test_occurred_counts_matches_between_its_start_and_the_moment(changes, times, since, random):
    history, states = play(changes)
    condition = occurred(history, "logged", lambda entry: isinstance(entry, Log), times=times, since=since)
    for moment in random.sample(range(len(states)), len(states)):
        assert condition.holds(moment) == ([name for name, _ in changes[since:moment]].count("log") >= times)


def test_revision_that_a_reader_has_seen_is_never_later_than_now():
    history, half_done, asked = History(), threading.Event(), threading.Event()

    def stall(entry):
        half_done.set()
        asked.wait(0.2)

    history.canaries.include = stall
    threading.Thread(
        target=history.record, args=[Revision(key("a"), {"metadata": {"uid": "a", "name": "a"}})]
    ).start()
    half_done.wait()
    (seen,) = history.revisions(key("a"))
    assert history.revision_at(key("a"), history.now) is seen
    asked.set()
