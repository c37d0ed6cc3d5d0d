"""Two faults in one plan, and a search in shards, as a user runs them."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lastrites.explore.findings import Finding, Occurrence
from lastrites.explore.plan import Plan, PlannedFault
from tests.command import lastrites, pytest_in

CONTROLLER = Path(__file__).with_name("informer_controller.py")
STORED = Path(__file__).parent / "released" / "stored"
DIFFERS = {"oracle": "differs"}

WITH_SHORTCUT = """
import lastrites, pytest

@pytest.mark.workload(shortcuts=["{flag}"])
def test_life(notes, step):
    lastrites.life_cycle(notes, step)
"""


def read(folder):
    return json.loads((folder / "findings.json").read_text())


def write_project(folder, flaw, flags=()):
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "sample.yaml").write_text(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: one, labels: {sample: x}}, data: {size: small}}"
    )
    (folder / "conftest.py").write_text(f"""
import lastrites

pytest_plugins = ["lastrites.plugin"]
notes = lastrites.declare_subject(
    "notes",
    command={[sys.executable, str(CONTROLLER), "{namespace}", flaw]!r},
    flags={list(flags)!r},
    sample="sample.yaml",
    reconciled=lambda sample: sample.has("metadata", "annotations", "ready"),
    quiet_seconds=0.15,
    retry_seconds=0.5,
    timeout_seconds=5,
)
""")
    (folder / "test_notes.py").write_text(
        "from lastrites import DeletionContract\nclass TestNotes(DeletionContract):\n    subject = 'notes'\n"
    )


@pytest.mark.long
def test_leak_that_needs_two_faults_is_found_at_depth_two_by_one_of_the_shards(tmp_path):
    write_project(tmp_path, "gives-up")
    search = ["notes", "--faults=fail", '--only=secrets fails, in "it is deleted"', "--depth=2", "-n2"]
    codes = [
        lastrites(tmp_path, "explore", *search, f"--shard={it}/2", f"--results=shards/{it}").code
        for it in (1, 2)
    ]
    assert sorted(codes) == [0, 1]

    assert "Shard 2/2 is missing" in lastrites(tmp_path, "report", "shards/1", "--results=half").output
    assert not read(tmp_path / "half")["complete"]
    assert lastrites(tmp_path, "report", "shards").code == 1
    shutil.rmtree(tmp_path / "shards")
    found = read(tmp_path / "results")
    (finding,) = found["findings"]
    assert (found["complete"], found["errors"]) == (True, 0)
    assert [each["outcome"] for each in found["trials"] if "then" not in each["fault"]] == ["clean"]
    assert [finding["fault"]["verb"], finding["fault"]["then"]["verb"]] == ["DELETE", "DELETE"]
    assert (tmp_path / "results" / finding["evidence"] / "timeline.json").exists()

    (row,) = pytest_in(tmp_path, f"results/{finding['scenario']}").rows.values()
    assert (row["verdict"], row["found"][0]) == ("fail", "Secret: count is 1, not 0")


@pytest.mark.parametrize(("change", "code"), [({}, 0), ({"findings": [{}]}, 4), ({"format": 2}, 4)])
def test_report_reads_the_findings_of_a_release_and_names_damaged_ones(tmp_path, change, code):
    shard = shutil.copytree(STORED / "run", tmp_path / "shard")
    shutil.copytree(STORED / "explore", shard, dirs_exist_ok=True)
    stored = read(shard)
    (shard / "findings.json").write_text(json.dumps(stored | change))
    ran = lastrites(tmp_path, "report", "shard", "--results=merged")
    assert (ran.code, "findings.json is damaged" in ran.output) == (code, bool(code))
    assert not (tmp_path / "merged").exists() if code else stored.items() <= read(tmp_path / "merged").items()


def test_what_only_a_shortcut_causes_is_dismissed(tmp_path):
    write_project(tmp_path, "none", flags=["by-name"])
    (tmp_path / "test_notes.py").write_text(WITH_SHORTCUT.format(flag="by-name"))
    ran = lastrites(tmp_path, "explore", "notes", "--faults=rewind", "--only=created again", "-n2")
    found = read(tmp_path / "results")
    assert (ran.code, found["findings"], found["unconfirmed"]) == (0, [], [])
    assert [each["oracle"] for each in found["dismissed"]] == ["harm"]


@pytest.mark.parametrize(
    ("replays", "with_shortcuts", "standing"),
    [
        ("same same same", True, "findings"),
        ("same same clean", False, "dismissed"),
        ("same clean clean", False, "unconfirmed"),
        ("same clean clean", True, "dismissed"),
        ("same clean same", True, "unconfirmed"),
    ],
)
def test_race_after_a_shortcut_counts_only_if_it_shows_without(replays, with_shortcuts, standing):
    occurrence = Occurrence(Plan(), DIFFERS, None, with_shortcuts, dict(enumerate(replays.split(), 1)))
    assert Finding("id", [occurrence]).standing == standing


@pytest.mark.parametrize(
    ("violation", "replays", "with_shortcuts", "standing"),
    [
        ({"oracle": "leak", "lasting": True}, {1: "clean", 2: "clean", 3: "clean"}, False, "findings"),
        ({"oracle": "leak", "lasting": True}, {1: "same", 2: "same", 3: "clean"}, False, "findings"),
        ({"oracle": "leak", "lasting": True}, {1: "same", 2: "same", 3: "clean"}, True, "dismissed"),
        ({"oracle": "leak"}, {1: "same", 2: "same", 3: "clean"}, False, "dismissed"),
        ({"oracle": "leak"}, {1: "clean", 2: "clean", 3: "same"}, True, "findings"),
        ({"oracle": "undecided"}, {3: "never-converged"}, False, "unconfirmed"),
        ({"oracle": "undecided"}, {3: "clean"}, False, "dismissed"),
    ],
)
def test_a_leak_that_lasted_once_is_a_finding_and_what_a_restart_heals_is_none(
    violation, replays, with_shortcuts, standing
):
    assert Finding("id", [Occurrence(Plan(), violation, None, with_shortcuts, replays)]).standing == standing


@pytest.mark.long
def test_a_leak_that_races_is_counted_and_then_shown_in_a_fixed_order(tmp_path):
    write_project(tmp_path, "racy")
    conftest = tmp_path / "conftest.py"
    conftest.write_text(conftest.read_text().replace("quiet_seconds=0.15", "quiet_seconds=0.8"))
    ran = lastrites(
        tmp_path, "explore", "notes", "--faults=delete-after", "--only=PATCH of configmaps", "-n1"
    )
    (finding,) = read(tmp_path / "results")["findings"]
    assert (ran.code, finding["oracle"], finding["replays"], finding["runs"]) == (1, "leak", 3, 4)
    assert (finding["fault"]["slow"], finding["shown"] < 4) == ("writes", True)
    assert f"showed in {finding['shown']} of 4 runs" in ran.output
    (row,) = pytest_in(tmp_path, f"results/{finding['scenario']}").rows.values()
    assert (row["verdict"], row["found"][0]) == ("fail", "Secret: count is 1, not 0")


def test_what_only_a_workers_first_run_shows_is_not_taken_for_the_rule(tmp_path):
    write_project(tmp_path, "none")
    (tmp_path / "test_notes.py").write_text("""
import pytest
from lastrites.kube.kinds import SECRET

once = [SECRET.manifest("first")]

@pytest.mark.workload
def test_life(notes, step):
    with step("the sample is created"):
        if once:
            notes.cluster.create(once.pop())
        notes.create()
""")
    ran = lastrites(tmp_path, "explore", "notes", "--faults=none", "--controls=6", "-n4")
    assert (ran.code, {each["outcome"] for each in read(tmp_path / "results")["trials"]}) == (0, {"clean"})


def test_race_is_not_dismissed_by_one_lucky_occurrence():
    lucky = Occurrence(Plan(), DIFFERS, None, replays={1: "same", 2: "same", 3: "clean"})
    raced = Occurrence(Plan(), DIFFERS, None, replays={1: "clean"})
    assert Finding("id", [lucky, raced]).standing == "unconfirmed"


def test_confirmed_finding_does_not_list_a_fault_that_was_dismissed():
    def occurrence(resource, replays):
        plan, result = Plan(PlannedFault("fail", "a step", "PUT", resource)), SimpleNamespace(evidence="")
        return Occurrence(plan, {"oracle": "leak", "summary": ""}, result, True, replays)

    occurrences = [
        occurrence("pods", {1: "same", 2: "same", 3: "same"}),
        occurrence("secrets", {3: "clean"}),
        occurrence("services", {3: "same"}),
    ]
    found = Finding("id", occurrences).as_json(set())
    assert [each["resource"] for each in (found["fault"], *found["other_faults"])] == ["pods", "services"]


def test_merged_finding_does_not_list_a_fault_that_another_shard_dismissed(tmp_path):
    stored = read(STORED / "explore")
    finding = stored["findings"][0]
    dismissed = finding | {"fault": finding["fault"] | {"nth": 99}}
    for which, part in enumerate([{"findings": [finding]}, {"findings": [], "dismissed": [dismissed]}], 1):
        shard = shutil.copytree(STORED / "run", tmp_path / "shards" / str(which))
        shutil.copytree(STORED / "explore", shard, dirs_exist_ok=True)
        (shard / "findings.json").write_text(json.dumps(stored | part | {"shard": [which, 2]}))
    lastrites(tmp_path, "report", "shards")
    assert read(tmp_path / "results")["findings"] == [finding]


@pytest.mark.long
def test_each_fault_of_a_finding_is_replayed_without_the_shortcuts(tmp_path):
    write_project(tmp_path, "events-only", flags=["events-only"])
    (tmp_path / "test_notes.py").write_text(WITH_SHORTCUT.format(flag="events-only"))
    ran = lastrites(tmp_path, "explore", "notes", "--faults=miss", "-n2")
    (finding,) = read(tmp_path / "results")["findings"]
    assert len(finding["other_faults"]) == 1
    assert ran.output.count("replay of") == 3 + 1
