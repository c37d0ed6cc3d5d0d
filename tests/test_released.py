"""What commit 66ad80e offered still works, and what users stored with it still opens."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from lastrites.explore.findings import read_baseline
from lastrites.explore.journal import search_of_a_stored_project
from lastrites.host import conda
from lastrites.kube.kinds import CONFIG_MAP
from lastrites.matrix.file import read_axes
from lastrites.subject import Choice
from subjects.cluster_api.build import obtain
from tests.command import lastrites, pytest_in

RELEASED = Path(__file__).parent / "released"
STORED = RELEASED / "stored"
OFFERED = json.loads((STORED / "offered.json").read_text())
FINDINGS = json.loads((STORED / "explore" / "findings.json").read_text())
HELD, MIRRORED = "held_secret_goes", "preset_is_mirrored_to_every_seed"


def read(path):
    return json.loads(path.read_text())


def fields(value):
    """The path to every field. A key that is a UID is data, not a field."""
    if isinstance(value, list):
        return {path for each in value for path in fields(each)}
    if not isinstance(value, dict):
        return set()
    named = [("UID" if re.fullmatch(r"[0-9a-f-]{36}", name) else name, each) for name, each in value.items()]
    return {(name, *path) for name, each in named for path in ((), *fields(each))}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.copy(RELEASED / "scenarios.py", folder)
    shutil.copytree(STORED / "explore" / "findings", folder / "findings")
    shutil.copytree(STORED / "run", folder / "results")  # a run may replace what a release wrote
    return lastrites(folder, "run", "scenarios.py", "findings")


def test_scenarios_run(ran):
    passing = ["objects_and_conditions", "cluster_api", "cloud_provider", "presets"]
    expected = {HELD: "reproduced", **dict.fromkeys(passing, "pass")}
    assert {name: ran.verdicts[name] for name in expected} == expected


def test_generated_findings_still_show_their_bug(ran):
    for finding in FINDINGS["findings"]:
        row = ran.rows[finding["id"].replace("-", "_")]
        assert row["verdict"] == "fail"
        assert "presetInvalidated" in row["found"][0]


def test_a_declared_subject_runs(tmp_path):
    project = shutil.copytree(RELEASED / "project", tmp_path / "project")
    names = ["deleted_cleanly", "note_made_while_the_controller_is_down"]
    assert pytest_in(project, "-k", " or ".join(names)).verdicts == dict.fromkeys(names, "pass")


@pytest.mark.parametrize("command", [name for name, flags in OFFERED["flags"].items() if flags])
def test_every_flag_is_still_offered(tmp_path, command):
    offered = re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", lastrites(tmp_path, command, "--help").output)
    assert set(OFFERED["flags"][command].split()) <= set(offered)


def test_every_scenario_keeps_its_id(tmp_path):
    listed = json.loads(lastrites(tmp_path, "list", "--json").output)
    assert set(OFFERED["scenarios"]) <= {each["scenario"] for each in listed}


def test_results_and_evidence_keep_their_fields(ran):
    (then,), now = read(STORED / "run" / "results.json")["results"], ran.rows[HELD]
    assert fields(then) <= fields(now)
    old, new = STORED / "run" / then["evidence"], ran.folder / "results" / now["evidence"]
    assert {each.name for each in old.glob("*.json")} <= {each.name for each in new.iterdir()}
    assert fields(read(old / "writes.json")) <= fields(read(new / "writes.json"))
    assert read(old / "timeline.json").keys() <= read(new / "timeline.json").keys()


def test_why_keeps_its_fields(sandbox, tmp_path):
    held = sandbox.create(CONFIG_MAP.manifest("held"))
    held.hold()
    held.delete()
    said = lastrites(
        tmp_path, "why", "-A", "--older-than=0", "-ojson", "--kubeconfig", sandbox.plane.kubeconfig
    )
    assert fields(read(STORED / "why.json")) <= fields(json.loads(said.output))


@pytest.mark.parametrize(("name", "shown"), [("run", "a held Secret is deleted"), ("matrix", "synchronizer")])
def test_stored_results_open_whole(tmp_path, name, shown):
    (then,) = read(STORED / name / "results.json")["results"]
    merged = lastrites(tmp_path, "report", STORED / name, "--baseline", STORED / name, "--results=results")
    assert (merged.code, "Nothing has changed" in merged.output) == (0, True)
    now = merged.rows[then["scenario"]]
    assert now == then | {"evidence": now["evidence"]}
    for each in (STORED / name / then["evidence"]).iterdir():
        assert (tmp_path / "results" / now["evidence"] / each.name).read_bytes() == each.read_bytes()
    page = (tmp_path / "results" / "report.html").read_text()
    assert "There is no timeline" not in page
    assert shown in page


def test_a_stored_matrix_goes_on(tmp_path):
    shutil.copytree(STORED / "matrix", tmp_path / "results")
    ran = lastrites(tmp_path, "matrix", "--kubernetes=1.34.3", "--subject=presets=v2.26.0", "-k", MIRRORED)
    assert (ran.code, ran.verdicts) == (0, {MIRRORED: "pass"})
    assert fields(read(STORED / "matrix" / "results.json")["results"]) <= fields(ran.rows[MIRRORED])


def test_a_stored_matrix_file_and_stored_findings_open():
    axes = read_axes(STORED / "matrix.toml", {"cluster-api", "cloud-provider", "presets"})
    assert len(axes.cells()) == 17
    assert read_baseline(STORED / "explore") == {each["id"] for each in FINDINGS["findings"]}


def test_a_stored_cache_is_used_as_it_is(tmp_path, monkeypatch):
    home = shutil.copytree(STORED / "cache" / "v1", tmp_path / "v1")
    monkeypatch.setenv("LASTRITES_CACHE", str(tmp_path))
    etcd, build = conda.install("etcd").program("etcd"), obtain(Choice("release", "v1.14.2"))
    for program in (etcd, Path(build.programs[0].command[0])):
        assert program.is_relative_to(home)
        assert "placeholder" in program.read_text()
    assert build.flags == ("--stored",)


def test_an_interrupted_search_of_an_operator_goes_on_in_its_project(tmp_path):
    """As commit 1095659 left it, which ran a project that it had written among the results."""
    project = tmp_path / "operator-0a1b2c3d"
    project.mkdir()
    (project / "test_deletion.py").write_text(
        "class TestDeletion(DeletionContract):\n    subject = 'lamps'\n"
    )
    args = [f"--config-file={project}/pytest.ini", "-pno:cacheprovider", "-plastrites.plugin.short_ids"]
    search = "lamps", [*args, "--no-header", str(project), "--timeout-scale=2"]
    heading = {"search": hashlib.sha256(repr(search).encode()).hexdigest()}
    (tmp_path / "search.jsonl").write_text(json.dumps(heading) + "\n")
    assert search_of_a_stored_project(tmp_path, ["--timeout-scale=2"]) == search
    assert search_of_a_stored_project(tmp_path, []) is None
