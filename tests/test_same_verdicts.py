"""Twenty runs of faulty and correct operators. A starved machine may give `error`, but no wrong verdict."""

import os
import sys
from contextlib import ExitStack

import pytest

from lastrites.host.process import Process
from tests.own import SPECIMEN, STAND_IN, Project, said
from tests.test_hardships import CASES, write_samples
from tests.test_own_controller import FLAWS

# For each check: the program, a flaw that only this check shows, and a correct twin.
PAIRS = {check: (STAND_IN, flaw, "correct") for flaw, (check, _) in FLAWS.items()}
PAIRS |= {check: (SPECIMEN, flaw, twin) for check, flaw, _, twin in CASES}
PATIENCE = {"quiet_seconds": None, "retry_seconds": None, "timeout_seconds": 6}  # None is the default


@pytest.mark.long
@pytest.mark.parametrize("number", range(10))
@pytest.mark.parametrize("machine", ["calm", "starved"])
def test_same_verdicts(tmp_path, machine, number):
    project, expected = Project(tmp_path), {}
    samples = write_samples(project)
    for at, (check, (command, *pair)) in enumerate(PAIRS.items()):
        for operator, verdict in zip(pair, ("fail", "pass"), strict=True):
            name = f"{operator}-{at}"
            project.declare(name, [check], command=command, flags=[operator], **samples, **PATIENCE)
            expected[name, check] = verdict
    with ExitStack() as load:
        for _ in range(os.cpu_count() * (machine == "starved")):
            load.callback(Process("load", [sys.executable, "-c", "while True: pass"]).kill)
        rows = project.rows("-n4")
    assert rows.keys() == expected.keys()
    allowed = {"error"} if machine == "starved" else set()
    wrong = {it: said(row) for it, row in rows.items() if row["verdict"] not in {expected[it], *allowed}}
    assert not wrong
