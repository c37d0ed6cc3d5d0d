"""One operator on each common client library, with its in-cluster configuration, through the proxy."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from lastrites.host import go
from tests.command import execute, lastrites

CLIENTS = Path(__file__).with_name("clients")
PYTHON = shlex.quote(sys.executable)


def slow(name, *arguments):
    return pytest.param(*arguments, id=name, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("folder", "builds", "command"),
    [
        pytest.param(".", [], f"{PYTHON} official.py", id="python"),
        slow("kopf", ".", [], f"{PYTHON} -m kopf run --standalone --all-namespaces with_kopf.py"),
        slow("client-go", "go", [["go", "mod", "tidy"], ["go", "build", *go.BUILD_FLAGS]], "go/notes"),
        slow(
            "java",
            "java",
            [
                ["mvn", "-q", "-B", "dependency:copy-dependencies"],
                ["javac", "-proc:none", "-cp", "target/dependency/*", "Notes.java"],
            ],
            "java -cp 'java:java/target/dependency/*' Notes",
        ),
        slow("node", "node", [["npm", "install", "--ignore-scripts"]], "node node/notes.js"),
        slow("kube-rs", "rust", [["cargo", "build", "--quiet"]], "rust/target/debug/notes"),
    ],
)
@pytest.mark.sandboxed
def test_its_writes_are_recorded_and_it_passes(tmp_path, folder, builds, command):
    shutil.copytree(CLIENTS, tmp_path, dirs_exist_ok=True)
    for build in builds:
        if not shutil.which(build[0]):
            pytest.skip(f"there is no {build[0]} on PATH")
        assert execute(tmp_path / folder, *build, CGO_ENABLED="0").code == 0
    options = ("--manifests=install.yaml", "--sample=sample.yaml", f"--run={command}")
    ran = lastrites(tmp_path, "check", *options, "-k", "deleted_cleanly")
    assert ran.verdicts == {"deleted_cleanly": "pass"}
    (evidence,) = tmp_path.glob("results/evidence/**/writes.json")
    writes = [each for each in json.loads(evidence.read_text()) if each["actor"] == "notes"]
    maps = [each for each in writes if each["resource"] == "configmaps" and each["code"] < 300]
    assert {each["verb"].removesuffix("collection") for each in maps} == {"create", "delete"}
    assert all(each["name"] for each in maps if each["verb"] == "create")
