"""`lastrites check` on an operator whose work is outside Kubernetes."""

import json
import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest

from lastrites.deploy.outside.fakes import Fakes
from lastrites.host.ports import free_port
from tests.command import lastrites

pytestmark = pytest.mark.sandboxed
long = pytest.mark.long

CLEANLY, DOWN = "deleted_cleanly", "deleted_while_the_outside_is_down"
GONE, LOST = "deleted_when_it_has_already_gone_outside", "deleted_after_a_lost_reply_from_outside"
CRASH, SIBLING = "deleted_after_a_crash_in_a_call_outside", "deleted_beside_a_sibling"


@pytest.fixture
def check(tmp_path):
    """Runs the check that is given for each habit, and returns each row by its check and habit."""
    folder, port = shutil.copytree(Path(__file__).with_name("outside"), tmp_path / "janitor"), free_port()
    fetch = f"import urllib.request as it; print(it.urlopen('http://127.0.0.1:{port}').read().decode())"
    usual = {
        "manifests": "install.yaml",
        "run": f"{sys.executable} manager.py",
        "outside": [f"lockers.example={port}"],
        "fake": f"{sys.executable} lockers.py {port} not-ours",
        "inventory": f'{sys.executable} -IS -c "{fetch}"',
        "full-cluster": False,
        "timeout-seconds": 4,
        "retry-seconds": 1,
    }

    def check(*pairs, args=(), **changes):
        habits = sorted({habit for _, habit in pairs})
        for habit in habits:
            tenant = {"apiVersion": "example.com/v1", "kind": "Tenant", "metadata": {"name": habit}}
            (folder / f"{habit}.yaml").write_text(json.dumps(tenant | {"spec": {"habit": habit}}))
        settings = usual | {"sample": [f"{each}.yaml" for each in habits]} | changes
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None)
        (folder / "lastrites.toml").write_text("".join(lines))
        chosen = (f"({name} and {habit})" if habits[1:] else name for name, habit in pairs)
        ran = lastrites(folder, "check", "-k", " or ".join(chosen), *args)
        rows, check.output = ran.rows, ran.output
        with socket.socket() as probe:
            assert not settings["fake"] or probe.connect_ex(("127.0.0.1", port)), "the fake still runs"
        assert len(rows) == len(pairs)
        return [
            next(row for it, row in rows.items() if name in it and (habit in it or not habits[1:]))
            for name, habit in pairs
        ]

    check.folder, check.fake, check.port = folder, usual["fake"], port
    return check


def outcome(row):
    return row["verdict"], sorted({(each["name"], each["kind"]) for each in row.get("problems", [])})


def test_what_is_outside_is_a_dependent_and_only_telemetry_may_go_unserved(check):
    habits = ("reports", "lets-go-first", "sweeps", "mirrors")
    reports, late, sweeps, mirrors = check(*((CLEANLY, each) for each in habits))
    assert outcome(reports) == ("pass", [])
    assert "--outside telemetry.example=PORT" in " ".join(reports["warnings"])
    assert outcome(late) == ("fail", [("late", "outside")])
    assert outcome(sweeps) == ("fail", [("harmed", "outside")])
    assert sweeps["found"][0] == "not-ours (outside) is gone"
    assert mirrors["verdict"] == "error"
    assert "--outside mirror.example=PORT" in mirrors["message"]
    timeline = json.loads((check.folder / "results" / late["evidence"] / "timeline.json").read_text())
    answered = [each["method"] for each in timeline["entries"] if each.get("phase") == "answered"]
    assert answered == ["GET", "POST", "GET", "DELETE"]


@long
def test_each_hardship_shows_its_own_flaw(check):
    leaked, stuck = ("fail", [("leaked", "outside")]), ("fail", [("stuck", "Tenant")])
    expected = {
        (CLEANLY, "leaks"): leaked,
        (CLEANLY, "trusts-its-status"): ("pass", []),
        (DOWN, "ignores-errors"): leaked,
        (GONE, "trusts-its-status"): stuck,
        (LOST, "trusts-its-status"): leaked,
        (CRASH, "trusts-its-status"): leaked,
        (SIBLING, "sweeps"): ("fail", [("harmed", "outside")]),
    }
    assert dict(zip(expected, map(outcome, check(*expected)), strict=True)) == expected


@long
@pytest.mark.parametrize("habit", ["none", "deletes-slowly"])
def test_a_correct_operator_passes_although_its_service_is_slow(check, habit):
    rows = check(*((each, habit) for each in (CLEANLY, DOWN, GONE, LOST, CRASH, SIBLING)))
    assert [each["verdict"] for each in rows] == ["pass"] * 6


@long
def test_workers_take_turns_with_a_fake_of_the_users_and_what_is_left_there_is_named(check):
    with closing(Fakes([check.fake], check.folder, [check.port])):
        pairs = (CLEANLY, "leaks"), (CLEANLY, "none"), (SIBLING, "none")
        rows = check(*pairs, fake=None, args=["-n2"])
    assert [each["verdict"] for each in rows] == ["fail", "pass", "pass"]
    assert check.output.count("left outside by") == 1


@long
@pytest.mark.parametrize(
    ("changes", "verdict", "said"),
    [
        ({"inventory": None}, "error", "it wrote: POST lockers.example:8443/"),
        ({"inventory": None, "keeps": ["outside"]}, "pass", ""),
        ({"inventory": "echo the-wrong-region"}, "error", "an inventory that showed nothing new"),
        ({"inventory": "date +%N"}, "error", "the inventory changes by itself"),
        ({"outside": None, "fake": None, "inventory": None}, "error", "--outside lockers.example=PORT"),
    ],
)
def test_no_pass_is_blind(check, changes, verdict, said):
    (row,) = check((CLEANLY, "leaks"), **changes)
    assert row["verdict"] == verdict
    assert said in row.get("message", "")
