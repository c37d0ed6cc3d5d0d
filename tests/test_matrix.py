"""`lastrites matrix`, run for real."""

import json
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from lastrites import bundle
from tests.command import LASTRITES, child_env, execute, lastrites

LABEL, JOB = "node_labelled_exclude_false_is_included", "resumed_job_can_write_its_status"
AXES = ["--subject", "cloud-provider=v0.99.0,0.36.3", "--kubernetes", "1.32,v1.34", "-k", f"{LABEL} or {JOB}"]

# Every cell's process dies before it starts anything, which makes cells cheap.
DYING = """
import os

def pytest_collection_modifyitems(config):
    if not config.option.collectonly:
        print("last words", flush=True)
        os._exit(7)
"""

FINGERPRINT = """
from pathlib import Path
from types import SimpleNamespace
from lastrites.matrix.fingerprint import fingerprint
print(fingerprint(SimpleNamespace(path=Path("suites/core/test_jobs.py")), "embedded"))
"""


def rows_in(folder):
    return json.loads((folder / "results.json").read_text())["results"]


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """Interrupted at its first real verdict, and then run again."""
    folder = tmp_path_factory.mktemp("matrix")
    with subprocess.Popen(
        [LASTRITES, "matrix", *AXES], cwd=folder, env=child_env(), stderr=subprocess.PIPE, text=True
    ) as process:
        said = ""
        while "[2/4]" not in said and (line := process.stderr.readline()):
            said += line
        process.send_signal(signal.SIGINT)
        said += process.stderr.read()
    first = SimpleNamespace(code=process.returncode, output=said, rows=rows_in(folder / "results"))
    second = lastrites(folder, "matrix", *AXES)
    results = folder / "results"
    return SimpleNamespace(first=first, second=second, results=results, rows=rows_in(results))


def test_each_scenario_runs_only_across_its_own_axis_and_a_broken_cell_stops_no_other(matrix):
    found = [
        (row["scenario"], row["subject"]["version"][:5], row["kubernetes"][:4], row["verdict"])
        for row in matrix.rows
    ]
    assert found == [
        (LABEL, "v0.99", "1.34", "error"),
        (LABEL, "v0.36", "1.34", "pass"),
        (JOB, "v1.32", "1.32", "reproduced"),
        (JOB, "v1.34", "1.34", "pass"),
    ]
    assert matrix.second.code == 1
    assert "has no release v0.99.0" in matrix.second.output


def test_an_interrupted_matrix_keeps_its_verdicts_and_retries_only_errors(matrix):
    assert matrix.first.code == 130
    assert "The same command goes on from there" in matrix.first.output
    assert [row["verdict"] for row in matrix.first.rows] == ["error", "pass"]
    assert "Resuming: 1 of them" in matrix.second.output
    progress = [line for line in matrix.second.output.splitlines() if line.startswith("[")]
    assert [line.split()[1] for line in progress] == ["error", "reproduced", "pass"]


def test_the_edge_is_named_everywhere_and_each_cell_has_its_own_evidence(matrix):
    edge = f"fixed after v{matrix.rows[2]['kubernetes']}, by v{matrix.rows[3]['kubernetes']}"
    assert edge in matrix.second.output
    assert edge in (matrix.results / "summary.md").read_text()
    assert edge in (matrix.results / "report.html").read_text()
    assert len({row["evidence"] for row in matrix.rows[1:]}) == 3
    assert all((matrix.results / row["evidence"] / "timeline.json").exists() for row in matrix.rows[1:])
    cases = ElementTree.parse(matrix.results / "junit.xml").iter("testcase")
    assert len({case.get("classname") for case in cases}) == 4


def test_a_finished_matrix_runs_nothing_again_unless_asked(matrix):
    folder, args = matrix.results.parent, ["matrix", "--kubernetes", "1.32", "-k", JOB, "--results", "again"]
    (folder / "again").mkdir()
    (folder / "again" / "cells").symlink_to(matrix.results / "cells")
    (folder / "dying.py").write_text(DYING)
    args += ["-p", "dying"]
    assert lastrites(folder, *args, PYTHONPATH=str(folder)).code == 0
    assert lastrites(folder, *args, "--runxfail", PYTHONPATH=str(folder)).code == 1
    assert "exit code 7" in lastrites(folder, *args, "--fresh", PYTHONPATH=str(folder)).output


def test_shards_share_out_a_file_and_a_dead_run_becomes_errors(tmp_path):
    (tmp_path / "dying.py").write_text(DYING)
    (tmp_path / "matrix.toml").write_text(
        """
        slow = true
        subjects.cloud-provider = ["0.33.2", "0.36.3"]
        [[cells]]
        subject = "cloud-provider"
        version = "0.36.3"
        flags = "-v=4"
        """
    )
    for shard in "12":
        args = ["--shard", f"{shard}/2", "--results", f"shards/{shard}", "-k", "slow_delete", "-p", "dying"]
        assert lastrites(tmp_path, "matrix", *args, "--jobs", "2", PYTHONPATH=str(tmp_path)).code == 1
    assert [len(rows_in(tmp_path / "shards" / shard)) for shard in "12"] == [2, 1]
    lastrites(tmp_path, "report", "shards")
    rows = rows_in(tmp_path / "results")
    cells = sorted((row["subject"]["version"], row["subject"]["flags"]) for row in rows)
    assert cells == [("v0.33.2", []), ("v0.36.3", []), ("v0.36.3", ["-v=4"])]
    assert all(row["verdict"] == "error" and "last words" in row["message"] for row in rows)


def test_a_shard_that_has_no_cell_lacks_nothing(tmp_path):
    ran = lastrites(tmp_path, "matrix", "--kubernetes=1.34", "-k", JOB, "--shard=2/2")
    assert (ran.code, lastrites(tmp_path, "report", "results").code) == (0, 0)


def test_a_verdict_holds_only_for_the_code_that_reached_it(tmp_path):
    for name in ("lastrites", "subjects", "suites", "fakes", "crds"):
        shutil.copytree(bundle.ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))

    def after_changing(name):
        with (tmp_path / name).open("a") as file:
            file.write("\n")
        return execute(tmp_path, sys.executable, "-c", FINGERPRINT).output

    first = after_changing("notes.txt")
    assert after_changing("suites/core/test_owners.py") == first
    changed = ["suites/core/test_jobs.py", "suites/core/pods.py", "lastrites/timeouts.py"]
    changed += ["subjects/presets/__init__.py", "fakes/cloud/provider/main.go"]
    assert len({first, *map(after_changing, changed)}) == 1 + len(changed)


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["--shard", "3/2"], "I from 1 to N"),
        (["--subject", "cluster-apy=v1.8.4"], "Did you mean cluster-api?"),
        (["--subject", "cluster-api=v1.8.4,1.9"], "'1.9' is not a whole release number"),
        (["--kubernetes", "1.34", "-k", LABEL], "are about cloud-provider, and no version"),
        (["-k", "nothing_has_this_name"], "no scenario is selected"),
    ],
)
def test_bad_options_are_named_before_anything_runs(tmp_path, args, complaint):
    ran = lastrites(tmp_path, "matrix", *args)
    assert (ran.code, list(tmp_path.iterdir())) == (4, [])
    assert complaint in ran.output


@pytest.mark.parametrize("name", ["results/results.json", "results/cells/kubernetes-1.34/results.json"])
def test_damaged_results_are_named_and_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text('{"format": 1, "resu')
    ran = lastrites(tmp_path, "matrix", "--kubernetes", "1.34")
    assert ran.code == 4
    assert f"{name} is damaged" in ran.output
    assert [each.read_text() for each in tmp_path.rglob("*") if each.is_file()] == ['{"format": 1, "resu']
