"""action.yml and the workflows. actionlint checks their form; this runs the action's own logic."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.command import execute

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = [yaml.safe_load(each.read_text()) for each in (ROOT / ".github" / "workflows").glob("*.yml")]


def action_step(folder, step, **inputs):
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    env = {"INPUTS": json.dumps(inputs), "RUNNER_TEMP": str(folder), "RESULTS": str(folder / "results")}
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


def test_another_version_gets_another_cache(tmp_path):
    def key(**inputs):
        return dict(line.split("=") for line in action_step(tmp_path, "plan", **inputs).output.split())["key"]

    assert key() == key(artifact="other") != key(subject="cluster-api=v1.8.4")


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
