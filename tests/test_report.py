"""`lastrites report`, on rows that have only the fields that every writer must give."""

import json
from pathlib import Path

import pytest

from lastrites.cli import main


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(verdict, version="v1.14.2", kubernetes="1.34.3", **more):
    subject = {"name": "cluster-api", "version": version, "origin": "upstream"}
    where = {"backend": "embedded", "kubernetes": kubernetes, "subject": subject}
    return {"scenario": "it_goes", "verdict": verdict, "seconds": 1, **where, **more}


def save(folder, *rows):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "results.json").write_text(json.dumps({"format": 1, "results": rows}))
    return folder


def saved(folder="results"):
    return json.loads(Path(folder, "results.json").read_text())["results"]


def everything():
    return {each: each.read_bytes() for each in Path().rglob("*") if each.is_file()}


def test_merging_keeps_unknown_fields_and_each_rows_own_evidence():
    for folder, version in (("a", "v1.8.4"), ("b", "v1.14.2")):
        save(f"{folder}/evidence/it")
        Path(folder, "evidence/it/manager.log").write_text(version)
        save(folder, row("pass", version, evidence="evidence/it", mine=folder))
    assert main(["report", "a", "b/results.json"]) == 0
    assert [each["mine"] for each in saved()] == ["a", "b"]
    logs = [Path("results", each["evidence"], "manager.log").read_text() for each in saved()]
    assert logs == ["v1.8.4", "v1.14.2"]
    assert "timeline.json is missing or damaged" in Path("results/report.html").read_text()


def test_versions_are_in_the_order_of_their_numbers(capsys):
    save("a", row("reproduced", "v1.14.2"), row("reproduced", "v1.10.0"), row("pass", "v1.9.0"))
    assert main(["report", "a"]) == 0
    assert "broken after v1.9.0, by v1.10.0" in capsys.readouterr().out
    assert "| Scenario | v1.9.0 | v1.10.0 | v1.14.2 |" in Path("a/summary.md").read_text()


def test_the_later_of_two_verdicts_for_one_cell_counts_and_that_is_said(capsys):
    assert main(["report", save("a", row("pass")), save("b", row("fail"))]) == 1
    assert [each["verdict"] for each in saved()] == ["fail"]
    assert "fail in b replaces pass in a" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["../private", "/etc", ".", "link"])
def test_evidence_outside_its_folder_is_not_copied(place):
    Path(save("private"), "key").write_text("not for the report")
    Path(save("a", row("pass", evidence=place)), "link").symlink_to("../private")
    assert main(["report", "a", "--results", "out"]) == 0
    assert "evidence" not in saved("out")[0]
    assert not Path("out/evidence").exists()


@pytest.mark.parametrize(
    ("before", "after", "direction"),
    [
        ("pass", "regressed", "worse"),
        ("fixed", "reproduced", "worse"),
        ("reproduced", "fail", "worse"),
        ("pass", "error", "worse"),
        ("error", "fail", "worse"),
        ("skipped", "fail", "worse"),
        (None, "fail", "worse"),
        ("reproduced", "fixed", "better"),
        ("fail", "reproduced", "better"),
        ("pass", "skipped", "changed"),
        ("fixed", "pass", "changed"),
        (None, "reproduced", "new"),
        ("pass", None, "gone"),
    ],
)
def test_only_a_change_for_the_worse_fails(capsys, before, after, direction):
    old_news = row("fail", scenario="always_failed")
    for folder, verdict in (("old", before), ("new", after)):
        save(folder, old_news, *([row(verdict)] if verdict else []))
    assert main(["report", "new", "--baseline", "old"]) == (direction == "worse")
    change = f"it_goes: {before or 'not run'} → {after or 'not run'}"
    for text in (
        capsys.readouterr().out,
        Path("new/summary.md").read_text(),
        Path("new/report.html").read_text(),
    ):
        assert f"Against the baseline: 1 {direction}." in text
        assert change in text


def test_a_new_patch_release_is_compared_with_its_predecessor(capsys):
    save("old", row("fail", "v1.8.4"), row("pass", "v1.14.2"))
    save("new", row("reproduced", "v1.14.3", "1.34.4"), row("fail", "v1.8.4", "1.34.4"))
    assert main(["report", "new", "--baseline", "old"]) == 1
    said = capsys.readouterr().out
    assert "Against the baseline: 1 worse." in said
    assert "v1.14.2 on Kubernetes 1.34.3 → cluster-api v1.14.3 on Kubernetes 1.34.4" in said


def test_the_baseline_is_never_replaced(capsys):
    args = ["report", save("a", row("pass")), save("b"), "--baseline", save("results", row("fail"))]
    before = everything()
    assert main(args) == 4
    assert "would replace the baseline" in capsys.readouterr().err
    assert everything() == before


@pytest.mark.parametrize("role", ["b", "old", "results"])
@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is damaged"),
        ("[]", "is damaged"),
        ('{"format": 2}', "has format 2"),
        (
            json.dumps({"format": 1, "results": [row("pass"), {}]}),
            "row 2: Object missing required field `scenario`",
        ),
        (json.dumps({"format": 1, "results": [row("fine")]}), "row 1: Invalid enum value 'fine'"),
        (json.dumps({"format": 1, "results": [row("pass", found=[1])]}), "got `int` - at `$.found[0]`"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_overwritten(capsys, role, content, complaint):
    for folder in ("a", "b", "old", "results"):
        save(folder, row("pass"))
    Path(role, "results.json").write_text(content)
    before = everything()
    assert main(["report", "a", "b", "--baseline", "old"]) == 4
    said = capsys.readouterr().err
    assert f"{role}/results.json" in said
    assert complaint in said
    assert everything() == before


@pytest.mark.parametrize("leave", [save, lambda folder: Path(folder).mkdir()], ids=["no rows", "no file"])
def test_a_shard_without_results_is_an_error_in_the_report(capsys, leave):
    save("shards/1", row("pass"))
    leave("shards/2")
    assert main(["report", "shards", "--results=all"]) == 1
    assert [each["verdict"] for each in saved("all")] == ["pass", "error"]
    assert "shards/2 has no results" in capsys.readouterr().out
    assert main(["report", "shards", "--baseline=all", "--results=next"]) == 1


def test_a_sample_and_warnings_stand_beside_a_pass(capsys):
    sample = {"kind": "Job", "name": "web", "state": "Ready", "dependents": ["Pod a"], "mine": 1}
    assert main(["report", save("a", row("pass", sample=sample, warnings=["it asserts nothing"]))]) == 0
    assert saved("a")[0]["sample"] == sample
    assert "it asserts nothing" in capsys.readouterr().out
    for name in ("summary.md", "report.html", "junit.xml"):
        assert "Job web (Ready), with dependents Pod a" in Path("a", name).read_text()
        assert "it asserts nothing" in Path("a", name).read_text()


def test_markup_stays_text_in_markdown_and_in_the_terminal(capsys):
    hostile = row(
        "fail", "<b>|[x](y)", scenario="a|`<i>", message="```\n@someone \x1b[2J", bug={"url": "javascript:x"}
    )
    main(["report", save("a", hostile)])
    text = Path("a/summary.md").read_text()
    assert r"| &lt;b&gt;\|\[x\](y) |" in text
    assert r"| `` a\|`<i> `` |" in text
    assert "<summary>fail: a|`&lt;i&gt;</summary>" in text
    assert "@someone" in text.split("````")[1]
    assert "javascript:" not in text
    assert 'href="javascript:' not in Path("a/report.html").read_text()
    assert "\x1b" not in text + capsys.readouterr().out
