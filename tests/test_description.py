"""What is said of an operator: by options, in lastrites.toml, or to `declare_subject`."""

import argparse
import base64
import io
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from lastrites import declare_subject
from lastrites.cli import operator
from lastrites.contract.declare import RESERVED
from lastrites.deploy import registry
from lastrites.deploy.description.defaults import usual_name
from lastrites.deploy.description.reconciled import read_reconciled
from lastrites.deploy.description.schema import SETTINGS
from lastrites.deploy.pod.spec import Pod
from lastrites.errors import BadInput
from lastrites.history.entries import Key, Revision
from lastrites.history.history import History
from lastrites.history.tracked import Tracked
from lastrites.kube.kinds import CRD
from lastrites.kube.manifests import read_manifests
from lastrites.subject import Outside, Sandbox
from tests.command import executable, lastrites
from tests.shipped import SHIPPED, USUAL

OPTIONS = [
    *(*USUAL, "--run=sh -c true", "--flags=-v 4", "--env=A=1", "--keeps=Secret", "--retry-seconds=7"),
    *(
        "--open-port=8099",
        "--outside=api.example=8098",
        "--inventory=ls",
        "--fake=sleep 9",
    ),
    *("--pass-env=TERM", "--mount=sample.yaml", "--changed-sample=changed.yaml", "--upgrade-from=old.toml"),
]
CONFIG = """
manifests = ["install.yaml"]
sample = "sample.yaml"
run = ["sh -c true"]
flags = ["-v", 4]
keeps = ["Secret"]
retry-seconds = 7
open-port = [8099]
inventory = "ls"
fake = "sleep 9"
no-sandbox = true
pass-env = ["TERM"]
mount = ["sample.yaml"]
changed-sample = "changed.yaml"
upgrade-from = "old.toml"
outside.api.example = 8098

[env]
A = 1
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = Path(shutil.copytree(SHIPPED, tmp_path / "project"))
    (folder / "changed.yaml").write_text((folder / "sample.yaml").read_text() + "more: 1\n")
    (folder / "old.toml").write_text('run = "sh -c old"\n')
    monkeypatch.chdir(folder)
    monkeypatch.setattr(registry, "SUBJECTS", {})
    return folder


def parser():
    parser = argparse.ArgumentParser()
    operator.add_options(parser)
    return parser


def given(*args):
    return operator.given_by(parser().parse_args([*args, "--no-sandbox"]))


def built(subject):
    return subject.obtain(subject.default)


def by_options(folder):
    return given(*OPTIONS).declaration.subject()


def by_file(folder):
    (folder / "lastrites.toml").write_text(CONFIG)
    return given().declaration.subject()


def by_python_with_the_file(folder):
    (folder / "lastrites.toml").write_text(CONFIG)
    declare_subject("lamp", folder=folder, config="lastrites.toml")
    return registry.SUBJECTS["lamp"]


def by_written_tests(folder):
    given(*OPTIONS).project.write(folder / "e2e")
    assert "lamp" in runpy.run_path(str(folder / "e2e" / "conftest.py"))
    return registry.SUBJECTS["lamp"]


@pytest.mark.parametrize("declared", [by_options, by_file, by_python_with_the_file, by_written_tests])
def test_every_way_of_saying_it_gives_the_same_subject(folder, declared):
    subject = declared(folder)
    build = built(subject)
    (program,) = build.programs
    assert (subject.name, subject.keeps, subject.retry_seconds) == ("lamp", ("Secret",), 7)
    assert (program.command[1:], build.flags, program.env) == (("-c", "true"), ("-v", "4"), {"A": "1"})
    assert program.sandbox == Sandbox(
        False, ("TERM",), [folder / "sample.yaml"], (8099,), {"api.example": 8098}
    )
    assert build.outside == Outside("ls", ("sleep 9",), folder)
    assert (build.changed_sample[-1]["more"], build.previous.programs[0].command[-1]) == (1, "old")
    assert build.previous.manifests == build.manifests


def test_the_command_line_counts_above_the_file_and_paths_start_where_they_are_written(folder, monkeypatch):
    (folder / "lastrites.toml").write_text('kubernetes = 1.30\nresults = "out"\ntimeout-scale = 3\n' + CONFIG)
    monkeypatch.chdir(folder.parent)
    args = ["--config=project/lastrites.toml", "--keeps=Pod", "--env=B=2", "--sample=project/changed.yaml"]
    said = given(*args).declaration.description
    assert (said.folder, said.sample, said.keeps) == (folder, ("changed.yaml",), ("Pod",))
    assert said.env == {"A": "1", "B": "2"}
    run_here = given(*args, "--run=./mine").declaration.description
    assert (run_here.folder, run_here.manifests) == (folder.parent, ("project/install.yaml",))
    from_file = operator.with_file_options(parser(), [*args, "--timeout-scale", "2"])[: -len(args) - 2]
    assert from_file == ["--kubernetes=1.30", f"--results={folder / 'out'}"]


ACCEPT = '[[accept]]\ncheck = "deleted_cleanly"\nproblem = "leaked"\nkind = "Secret"\nreason = "later"\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\n# a\nmanifest = "x"', ":3: there is no key 'manifest'. Did you mean manifests?"),
        ("open_ports = [1]", ":1: there is no key 'open_ports'. Did you mean open-port?"),
        ('command = "x"', ":1: there is no key 'command'. Did you mean run?"),
        ("\n[envs]\nA = 1", ":2: there is no key 'envs'. Did you mean env?"),
        ('[env]\nA = 1\nkeeps = "Pod"', ":3: env has taken in the key keeps: move that above"),
        ('no-sandbox = "false"', ":1: no-sandbox takes true or false"),
        ("open-port = 80", ":1: open-port takes a port from 1024"),
        ('run = ["python3", "main.py"]', ":1: run takes a whole command in each string"),
        ('env = ["hunter2"]', ":1: env takes a name, `=` and a value"),
        ('reconciled = "Ready"', ":1: reconciled takes a test like condition=Ready"),
        ("quiet-seconds = 0", ":1: quiet-seconds takes a number of seconds above 0"),
        ('backend = "cloud"', ":1: backend takes one of: embedded"),
        ("\nsample = hunter2", ":2: this is not TOML: Invalid value. Text goes in straight quotes"),
        (ACCEPT + ACCEPT.replace("leaked", "leak"), ":8: accept has no problem 'leak'. Did you mean leaked?"),
        (ACCEPT + ACCEPT.replace("reason", "#"), ":6: accept needs a reason"),
        (
            ACCEPT.replace("cleanly", "clean"),
            ":2: there is no check 'deleted_clean'. Did you mean deleted_cl",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(folder, text, complaint):
    (folder / "lastrites.toml").write_text(text)
    with pytest.raises(BadInput, match=re.escape(f"lastrites.toml{complaint}")) as refusal:
        given()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--changed-sample=sample.yaml", "is the same as the sample"),
        ("--unready-sample=install.yaml", "holds no Lamp"),
        ("--mount=nowhere", "--mount nowhere: there is no such file"),
        ("--outside=https://api.example=8099", "the host has no scheme"),
        ("--config=other.toml", "cannot read .*other.toml"),
        ("--run=aide=sh", "each must name a Deployment"),
    ],
)
def test_a_bad_option_is_refused_before_any_cluster_starts(folder, option, complaint):
    with pytest.raises(BadInput, match=complaint):
        built(given(*USUAL, "--run=sh", option).declaration.subject())


def test_a_changed_sample_may_differ_by_an_annotation_alone(folder):
    text = (folder / "sample.yaml").read_text().replace("{name: desk}", "{name: desk, annotations: {a: b}}")
    (folder / "noted.yaml").write_text(text)
    build = built(given(*USUAL, "--run=sh", "--changed-sample=noted.yaml").declaration.subject())
    assert build.changed_sample[-1]["metadata"]["annotations"] == {"a": "b"}


def test_a_misspelt_argument_names_the_right_one(folder):
    with pytest.raises(BadInput, match=r"no argument 'keep'\. Did you mean keeps"):
        declare_subject("lamp", command="sh", sample="sample.yaml", keep="Secret")


def test_a_command_is_found_on_the_users_path(folder, monkeypatch):
    mine = executable(folder / "python", "true")
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    assert built(given(*USUAL, "--run=python").declaration.subject()).programs[0].command == (str(mine),)


def test_each_of_several_samples_gets_the_contract(folder):
    args = ["--manifests", "install.yaml", "--sample", "sample.yaml", "--sample", "changed.yaml", "--run=sh"]
    ran = lastrites(folder, "check", *args, "--collect-only", "-q", "-k", "deleted_cleanly")
    assert re.findall(r"cleanly\[(\w+)\]", ran.output) == ["sample", "changed"]


def test_the_project_among_the_results_has_no_credentials_and_still_loads(folder, monkeypatch):
    piped = (folder / "install.yaml").read_text() + (
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: b}, data: {a: aHVudGVyMi1kYXRh}}\n"
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: 'y', b: '1e3'}}\n"
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    secrets = ["--run=sh --api-token hunter2a", "--flags=--password=hunter2b", "--env=AWS_SECRET=hunter2c"]
    more = ["--fake=fake postgres://me:hunter2d@localhost", "--inventory=ls --token=hunter2e"]
    given("--manifests=-", "--sample=sample.yaml", *secrets, *more).project.write_among_results(folder / "it")
    written = "".join(each.read_text() for each in (folder / "it").iterdir())
    for secret in ("hunter2", base64.b64encode(b"hunter2-data").decode(), "a-shipped-password"):
        assert secret not in written
    assert read_manifests(folder / "it" / "manifests.yaml")[-1]["data"] == {"a": "y", "b": "1e3"}
    runpy.run_path(str(folder / "it" / "conftest.py"))
    assert built(registry.SUBJECTS["lamp"]).flags == ("--password=[redacted]",)


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("condition=Synced", True),
        ("condition=Synced=false", False),
        ("status.phase=Up", True),
        ("jsonpath={.status.phase}=Down", False),
        (".status.replicas=2", True),
        ("status.id", False),
        (r"metadata.labels.example\.com/done=true", True),
    ],
)
def test_reconciled_needs_no_python(test, holds):
    history, key = History(), Key("cluster", "", "Lamp", "", "it")
    status = {"phase": "Up", "replicas": 2, "conditions": [{"type": "Synced", "status": "True"}]}
    history.record(
        Revision(key, {"metadata": {"uid": "1", "labels": {"example.com/done": "true"}}, "status": status})
    )
    assert read_reconciled(test)(Tracked(history, key)).holds(history.now) == holds


def test_a_command_can_name_its_container(folder):
    sidecar = "      containers:\n        - {name: aide, image: never-pulled.invalid/aide}\n"
    (folder / "install.yaml").write_text(
        (folder / "install.yaml").read_text().replace("      containers:\n", sidecar)
    )
    (program,) = built(given(*USUAL, "--run=lamp/aide=sh").declaration.subject()).programs
    assert Pod(program.deployment).container["name"] == "aide"
    with pytest.raises(BadInput, match="has no container third\\. It has: aide, manager"):
        built(given(*USUAL, "--run=lamp/third=sh").declaration.subject())


def test_kinds_that_are_not_judged_are_named_and_a_last_secret_is_no_sample(folder):
    shade = "{apiVersion: shipped.example/v1, kind: Shade, metadata: {name: a}}"
    crd = {
        "apiVersion": "v1",
        "kind": CRD.name,
        "metadata": {"name": "shades"},
        "spec": {"names": {"kind": "Shade"}},
    }
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}}"
    (folder / "sample.yaml").write_text(
        "\n---\n".join([str(crd), shade, (folder / "sample.yaml").read_text(), secret])
    )
    declaration = given(*USUAL, "--run=sh").declaration
    build = built(declaration.subject())
    assert (build.samples[-1]["kind"], declaration.kinds_left_out(build)) == ("Lamp", ["Shade"])


@pytest.mark.parametrize(
    ("deployment", "name"),
    [("kueue-controller-manager", "kueue"), ("cert-manager", "cert-manager"), ("manager", "project")],
)
def test_the_subject_is_named_after_the_operator(deployment, name):
    assert usual_name([deployment, "Project"], RESERVED) == name


def test_each_option_is_documented():
    page = (Path(__file__).parent.parent / "docs" / "configuration.md").read_text()
    assert [it.key for it in SETTINGS.values() if it.help and f"`--{it.key}" not in page] == []
