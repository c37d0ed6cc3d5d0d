"""Faults in the calls that any operator makes to the outside."""

import json
import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from aiohttp import web

from lastrites.host.server import Server
from tests.command import lastrites

pytestmark = [pytest.mark.long, pytest.mark.sandboxed]


@pytest.fixture
def explore(tmp_path):
    rented = set()

    async def depot(request):
        {"PUT": rented.add, "DELETE": rented.discard}.get(request.method, str)(request.path)
        return web.Response(text="".join(f"{each}\n" for each in sorted(rented)))

    def explore(flaw, *args, inventory=True):
        port = server.url.rpartition(":")[2]
        listing = f"from urllib.request import urlopen; print(urlopen({server.url!r}).read().decode())"
        return lastrites(
            shutil.copytree(Path(__file__).with_name("lockers"), tmp_path / "project"),
            "explore",
            *("--manifests=install.yaml", "--sample=sample.yaml", f"--open-port={port}", "--no-full-cluster"),
            f"--run={shlex.join([sys.executable, 'manager.py', port, flaw])}",
            *([f"--inventory={shlex.join([sys.executable, '-c', listing])}"] if inventory else []),
            *("--quiet-seconds=0.2", "--retry-seconds=0.5", "--timeout-seconds=8", "-n1", *args),
        )

    with closing(Server("the depot", depot)) as server:
        yield explore


def read(ran):
    return json.loads((ran.folder / "results" / "findings.json").read_text())


def test_a_failed_call_shows_a_leak_outside(explore):
    ran = explore("careless", "--faults=fail-call", '--only=DELETE fails, in "the new one')
    (finding,) = read(ran)["findings"]
    assert (ran.code, finding["id"], finding["fault"]["verb"]) == (1, "lockers-leak-thing-outside", "DELETE")


def test_a_correct_operator_survives_each_fault_in_its_calls(explore):
    kinds = ["fail-call", "hold-call", "lose-call-reply"]
    only = ['--only=DELETE fails, in "it is deleted', "--only=call of PUT"]
    ran = explore("none", f"--faults={','.join(kinds)},then-delete", *only)
    trials = read(ran)["trials"]
    assert (ran.code, {each["outcome"] for each in trials}) == (0, {"clean"})
    tried = {(each["fault"]["kind"], "then_delete" in each["fault"]) for each in trials}
    assert tried == {(kind, deleting) for kind in kinds for deleting in (False, True)}


def test_a_search_that_could_not_see_a_leak_outside_is_refused(explore):
    ran = explore("careless", inventory=False)
    assert (ran.code, "--inventory" in ran.output) == (1, True)
