"""action.yml and the workflows. actionlint checks their form; this runs the action's own logic."""

import argparse
import json
import re
import runpy
import sys
from pathlib import Path

import pytest
import yaml

from lastrites.cli import operator
from lastrites.host import cache
from tests.command import execute, pytest_in

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = [yaml.safe_load(each.read_text()) for each in (ROOT / ".github" / "workflows").glob("*.yml")]


def action_step(folder, step, env=(), **inputs):
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    env = {
        "INPUTS": json.dumps(inputs),
        "RUNNER_TEMP": str(folder),
        "RESULTS": str(folder / "results"),
        **dict(env),
    }
    return execute(folder, sys.executable, ROOT / ".github" / "action" / "steps.py", step, **env)


def test_inputs_become_arguments_and_nothing_is_expanded(tmp_path):
    ran = action_step(
        tmp_path,
        "run",
        subject="cluster-api=v1.8.4\r\n\n  presets=./a $(touch expanded) b\n",
        args="-k 'preset or machine' --timeout-scale 2",
    )
    assert ran.code == 4
    assert "--subject presets: './a $(touch expanded) b' is not a release" in ran.output
    assert not (tmp_path / "expanded").exists()


def test_check_takes_the_options_that_the_action_adds(tmp_path):
    ran = action_step(
        tmp_path, "run", command="check", args="--manifests 'no such folder' --sample x --run true"
    )
    assert (ran.code, "no such folder" in ran.output) == (4, True)


def test_each_input_for_an_operator_is_an_option():
    steps = runpy.run_path(str(ROOT / ".github" / "action" / "steps.py"))
    inputs = dict.fromkeys(ACTION["inputs"], "a=1\nb=2") | {"command": "check", "args": ""}
    parser = argparse.ArgumentParser(allow_abbrev=False)
    operator.add_options(parser)
    options, rest = parser.parse_known_args(steps["arguments"](inputs)[2:])
    assert options.set == options.image == ["a=1", "b=2"]
    assert {each.partition("=")[0] for each in rest} == {"--backend", "--kubernetes", "--subject"}


def test_another_version_gets_another_cache(tmp_path):
    def key(**inputs):
        return dict(line.split("=") for line in action_step(tmp_path, "plan", **inputs).output.split())["key"]

    assert key() == key(artifact="other") != key(subject="cluster-api=v1.8.4")


def test_a_failed_build_does_not_take_the_key_of_a_finished_one(tmp_path, monkeypatch):
    monkeypatch.setenv("LASTRITES_CACHE", str(tmp_path / "cache"))

    def saved_as(restored):
        keys = {"PRIMARY_KEY": "mine", "MATCHED_KEY": restored}
        return action_step(tmp_path, "contents", keys).output.strip().removeprefix("key=")

    assert saved_as("") == ""
    cache.cached("conda/etcd", "downloading", lambda folder: None)
    failed = saved_as("")
    cache.cached("go/subject", "building", lambda folder: None)
    finished = saved_as(failed)
    assert failed.startswith("mine-")
    assert finished.startswith("mine-")
    assert finished != failed
    assert saved_as(finished) == ""


def test_every_pattern_in_a_cache_key_matches_a_file():
    patterns = list(runpy.run_path(str(ROOT / ".github" / "action" / "steps.py"))["_PINS"])
    for files in re.findall(r"hashFiles\((.*?)\)", (ROOT / ".github/workflows/checks.yml").read_text()):
        patterns += re.findall(r"'(.*?)'", files)
    assert [each for each in patterns if not any(ROOT.glob(each))] == []


def test_the_example_job_installs_all_that_the_example_imports():
    (job,) = (each["jobs"]["example"] for each in WORKFLOWS if "example" in each["jobs"])
    installed = " ".join(step.get("run", "") for step in job["steps"]).split()
    source = (ROOT / "examples" / "queue-operator" / "queues.py").read_text()
    imported = set(re.findall(r"^(?:from|import) (\w+)", source, re.MULTILINE)) - sys.stdlib_module_names
    assert imported
    assert imported <= set(installed)


@pytest.mark.parametrize(("required", "code"), [("", 0), ("1", 1)])
def test_without_chromium_its_tests_are_skipped_aloud_except_in_ci(tmp_path, required, code):
    (tmp_path / "test_page.py").write_text("from tests.chromium import browser\ndef test_it(browser): pass")
    env = {"PATH": str(tmp_path), "PYTHONPATH": str(ROOT), "REQUIRE_CHROMIUM": required}
    ran = pytest_in(tmp_path, "-c", ROOT / "pyproject.toml", "--rootdir=.", "test_page.py", **env)
    assert (ran.code, "PATH has no chromium" in ran.output) == (code, True)


@pytest.mark.parametrize(("name", "value"), [("command", "clean"), ("args", "-k 'open")])
def test_a_bad_input_is_named(tmp_path, name, value):
    ran = action_step(tmp_path, "plan", **{name: value})
    assert ran.code == 1
    assert ran.output.startswith(f"lastrites: the input `{name}`")


def test_no_expression_is_pasted_into_a_script():
    jobs = [ACTION["runs"], *(job for workflow in WORKFLOWS for job in workflow["jobs"].values())]
    scripts = [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    assert scripts
    assert [each for each in scripts if "${{" in each] == []


def test_workflows_can_only_read():
    assert WORKFLOWS
    for workflow in WORKFLOWS:
        assert workflow["permissions"] == {"contents": "read"}
        assert not any("permissions" in job for job in workflow["jobs"].values())
