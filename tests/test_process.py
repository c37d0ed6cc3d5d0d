"""A process's number goes to a stranger once it has ended, so it must not be signalled after that."""

import os

import pytest

from lastrites import timeouts
from lastrites.host import reaper
from lastrites.host.process import Crashed, Process
from tests.processes import has_ended


def has_crashed(process):
    try:
        process.check()
    except Crashed:
        return True
    return False


SEES_THE_END = {
    "wait": lambda process: process.wait() == 0,
    "running": lambda process: not process.running,
    "check": has_crashed,
}


@pytest.mark.parametrize("way", SEES_THE_END)
def test_ended_process_takes_its_group_along_and_is_never_signalled_again(way, monkeypatch):
    said, forgotten, signalled = [], [], []
    forget = reaper.forget_group
    monkeypatch.setattr(reaper, "forget_group", lambda leader: (forgotten.append(leader), forget(leader)))
    process = Process("an init container", ["/bin/sh", "-c", "sleep 600 & echo $!"], on_line=said.append)

    timeouts.poll(lambda: SEES_THE_END[way](process) and said, 20, lambda: "it runs")
    assert process.pid in forgotten
    timeouts.poll(lambda: has_ended(int(said[0])), 20, lambda: "its child runs")

    monkeypatch.setattr(os, "killpg", lambda group, number: signalled.append(group))
    process.terminate()
    process.kill()
    assert process.pid not in signalled
