"""The inventory's lines as revisions, the fakes' lives, and what the calls prove."""

import socket
import sys
from contextlib import closing

import psutil
import pytest

from lastrites import timeouts
from lastrites.deploy.outside.fakes import Fakes
from lastrites.deploy.outside.inventory import Inventory
from lastrites.deploy.outside.listing import listing
from lastrites.deploy.outside.things import Things
from lastrites.errors import LastritesError
from lastrites.facts.outside import late_request, refused_work
from lastrites.history.entries import Call, Key, Revision
from lastrites.history.history import History
from lastrites.host.ports import free_port
from lastrites.names import MAIN_CLUSTER, OUTSIDE
from lastrites.proxy.outside.names import port_for
from lastrites.results.outside import refusal


def story(before, *listings):
    things = Things(history := History(), before, lambda line: line == "left")
    for each in listings:
        things.update(each)
    return [
        (each.key.name, "gone" if each.deleted else each.metadata["name"]) for each in history.entries
    ], things


def call(history, method, server="cloud.example:443", path="", phases=("arrived", "answered"), **more):
    effect = {"GET": "read", "TCP": "unknown"}.get(method, "write")
    for phase in phases:
        history.record(
            entry := Call(
                OUTSIDE, method, Key(OUTSIDE, "", "server", "", server), phase, path, effect, **more
            )
        )
    return entry


def revise(history, kind, name, **fields):
    found = {"metadata": {"uid": name, "resourceVersion": str(history.now)}, **fields}
    history.record(revision := Revision(Key(MAIN_CLUSTER, "", kind, "shop", name), found))
    return revision


def test_a_listing_is_the_same_however_its_lines_end_and_twins_are_two_things(tmp_path):
    (tmp_path / "lines").write_bytes(b"\xef\xbb\xbfa\t1\r\n\r\n b \nb\n\xff")
    assert listing("cat lines; echo a warning >&2", tmp_path) == ["a 1", "b", "b #2", "\ufffd"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo half; echo no credentials >&2; exit 3", r"failed \(exit code 3\). no credentials"),
        ("echo a | grep b", r"follow a grep with `\|\| true`"),
        ("yes " + "y" * 9999, "more than the limit of 16 MiB"),
    ],
    ids=["fails", "finds nothing", "never stops"],
)
def test_an_inventory_that_goes_wrong_says_so(command, said):
    with pytest.raises(LastritesError, match=said):
        listing(command, None)


def test_an_inventory_that_hangs_is_ended_with_all_that_it_started(tmp_path, monkeypatch):
    monkeypatch.setattr(timeouts, "REQUEST", 1)
    with pytest.raises(LastritesError, match="has not ended"):
        listing("sleep 600 & echo $! > pid; wait", tmp_path)
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_line_whose_state_changes_is_one_thing_which_is_gone_once_it_is_going():
    first = "vm i-0a1 pending"
    lines = (first, "vm i-0a1 running 10.0.0.7", "vm i-0a1 shutting-down", "vm i-0a1 terminated")
    assert story([], *([each] for each in lines), [])[0] == [
        (first, first),
        (first, lines[1]),
        (first, "gone"),
    ]


@pytest.mark.parametrize("last", ["stack s-1a DELETE_FAILED", "stack s-1a ACTIVE"])
def test_a_thing_whose_delete_fails_is_there_again(last):
    assert story([], ["stack s-1a OK"], ["stack s-1a DELETE_IN_PROGRESS"], [last])[0][-1][1] == last


def test_a_successor_is_not_taken_for_the_same_thing_nor_a_name_for_a_state():
    told, _ = story([], ["queue first-1a2b"], ["queue deleted-3c4d"])
    assert told[1:] == [("queue first-1a2b", "gone"), ("queue deleted-3c4d", "queue deleted-3c4d")]


def test_what_was_there_before_counts_only_when_it_goes_and_what_a_check_left_never():
    told, things = story(["theirs", "kept", "left"], ["kept"])
    assert (told, list(things.lost)) == ([("theirs", "gone")], ["theirs"])
    things.update(["theirs", "kept"])
    assert not things.lost


@pytest.mark.parametrize(("after", "said"), [(["old", "new"], "`new` appeared"), ([], "`old` vanished")])
def test_a_change_with_no_call_is_an_error_and_one_after_a_call_is_not(after, said):
    def follow(*methods):
        history, lines = History(), ["old"]
        with closing(Inventory(lambda: lines, history, lambda line: False, timeouts.REQUEST)) as inventory:
            for each in methods:
                call(history, each)
            lines = after
            inventory.catch_up()

    follow("PUT")
    with pytest.raises(LastritesError, match=f"changes by itself: {said}"):
        follow()


def test_a_fake_is_awaited_and_is_asked_to_stop_before_it_is_killed(tmp_path):
    port = free_port()
    command = f"trap 'touch asked' TERM; {sys.executable} -m http.server -b 127.0.0.1 {port}"
    with closing(Fakes([command], tmp_path, [port])):
        socket.create_connection(("127.0.0.1", port)).close()
        with pytest.raises(LastritesError, match=f"something already listens on port {port}"):
            Fakes([command], tmp_path, [port])
    assert (tmp_path / "asked").exists()
    with pytest.raises(LastritesError, match=r"(?s)exit code 0.*forked.*in the foreground"):
        Fakes(["echo forked"], tmp_path, [port])


@pytest.mark.parametrize(
    ("before", "after", "is_late"),
    [
        ([], ["DELETE"], True),
        (["DELETE"], ["GET"], False),
        (["POST", "DELETE"], ["POST"], False),
        (["TCP"], ["TCP"], True),
    ],
)
def test_a_request_is_late_if_it_follows_the_finalizer_and_is_no_repeat(before, after, is_late):
    deletion = revise(history := History(), "Tenant", "one")
    for each in before:
        call(history, each)
    released = revise(history, "Tenant", "one")
    for each in after:
        call(history, each)
    assert bool(late_request(history, deletion, released)) == is_late


@pytest.mark.parametrize(
    ("method", "server", "more", "counts"),
    [
        ("PUT", "cloud.example:443", {}, True),
        ("TCP", "db.data.svc:5432", {}, True),
        ("POST", "cloud.example:443", {"names_an_object": True}, True),
        ("POST", "cloud.example:443", {}, False),
        ("GET", "cloud.example:443", {"names_an_object": True}, False),
        ("PUT", "from-its-start.example:443", {}, False),
        ("TCP", "collector.example:4317", {}, False),
        ("TCP", "127.0.0.1:8200", {}, False),
        ("TCP", "127.0.0.1:8099", {}, True),
        ("POST", "collector.example:443", {"names_an_object": True, "path": "/v1/traces"}, False),
        ("TCP", "web-0.web.shop.svc.cluster.local:6379", {}, False),
        ("TCP", "10.1.2.3:8000", {}, False),
    ],
)
def test_a_refused_call_spoils_a_pass_only_if_it_was_work_for_a_sample(method, server, more, counts):
    call(history := History(), "PUT", "from-its-start.example:443", phases=["refused"])
    since = history.now
    revise(history, "Service", "web", spec={"selector": {"app": "web"}})
    revise(history, "Pod", "web-0", status={"podIP": "10.1.2.3"})
    refused = call(history, method, server, phases=["refused"], **more)
    assert refused_work(history, since, "--cloud=127.0.0.1:8099") == [refused] * counts


def test_the_option_that_answers_for_pods_holds_for_every_sample():
    revise(history := History(), "Service", "web", spec={"selector": {"app": "web"}})
    for host in ("web.shop.svc", "web-0.web.shop.svc.cluster.local", "web.shop"):
        said = refusal(history, call(history, "TCP", f"{host}:6379", phases=["refused"]))
        assert said.endswith("--outside '*.svc=PORT'")
        assert port_for(host, {"*.svc": 1}, "operators") == 1
