"""`lastrites check`: an operator run from its install manifests, as its author would run it."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.command import LASTRITES, child_env, lastrites, pytest_in
from tests.shipped import MANAGER, SHIPPED, USUAL

INSTALL = (SHIPPED / "install.yaml").read_text()

# Added to the project that --write-tests leaves.
SCENARIOS = """
import json, pathlib, pytest
from lastrites import eventually, timeouts
from lastrites.kube.api import Refused
from lastrites.kube.kinds import CONFIG_MAP

def facts(lamp):
    return lamp.cluster.api.request("GET", "/apis/meters.shipped.example/v1/facts")

def test_pod(lamp):
    pathlib.Path("facts.json").write_text(json.dumps(facts(lamp)))
    lamp.cluster.plane.api.patch(CONFIG_MAP, "lamp", {"data": {"colour": "blue"}}, "lamp-system")
    timeouts.poll(lambda: facts(lamp)["colour"] == "blue", 20, lambda: "the volume is stale")
    eventually(lamp.create().exists)

def test_webhook(lamp):
    precious = lamp.cluster.create(CONFIG_MAP.manifest("heirloom", {"labels": {"precious": "true"}}))
    with pytest.raises(Refused, match="it is precious"):
        precious.delete()
    eventually(precious.live)
"""


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(SHIPPED, tmp_path / "project"))


def extended(folder, *args):
    assert lastrites(folder, "check", *USUAL, "--run", MANAGER, *args, "--write-tests", "e2e").code == 0
    (folder / "e2e" / "test_more.py").write_text(SCENARIOS)
    return folder


def second_deployment(name):
    deployment = list(yaml.safe_load_all(INSTALL))[-1]
    deployment["metadata"]["name"] = name
    deployment["spec"]["selector"]["matchLabels"] = deployment["spec"]["template"]["metadata"]["labels"] = {
        "app": name
    }
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    del container["readinessProbe"], container["args"]
    return f"---\n{yaml.dump(deployment)}"


@pytest.mark.sandboxed
def test_operator_finds_its_pod_around_it_and_nothing_else(folder):
    with socket.create_server(("127.0.0.1", 0)) as opened, socket.create_server(("127.0.0.1", 0)) as closed:
        ports = [str(each.getsockname()[1]) for each in (opened, closed)]
        extended(folder, "--open-port", ports[0], "--pass-env", "PORTS")
        ran = pytest_in(folder, "e2e", "-k", "test_more or controller_is_down", PORTS=" ".join(ports))
    assert ran.verdicts == dict.fromkeys(["deleted_while_the_controller_is_down", "pod", "webhook"], "pass")
    assert json.loads((folder / "facts.json").read_text()) == {
        "user": "system:serviceaccount:lamp-system:lamp",
        "in_cluster": True,
        "colour": "amber",
        "home": "lamp-system",
        "password": "a-shipped-password",
        "folder": str(folder),
        "reaches": [True, False],
    }
    assert "left out the ServiceMonitor lamp" in ran.output
    assert not [each for each in folder.glob("results/**/*.*") if "a-shipped-password" in each.read_text()]
    assert not Path("/etc/lamp").exists()


def test_without_a_sandbox_it_does_what_it_can_and_says_what_it_cannot(folder):
    none = {"LASTRITES_BWRAP": shutil.which("false")}
    ran = lastrites(folder, "check", *USUAL, "--run", MANAGER, **none)
    assert (ran.code, ran.output.count("To get one"), "--no-sandbox" in ran.output) == (4, 1, True)
    ran = pytest_in(extended(folder, "--no-sandbox"), "e2e/test_more.py", **none)
    assert ran.verdicts == {"pod": "pass", "webhook": "pass"}
    facts = json.loads((folder / "facts.json").read_text())
    assert (facts["user"], facts["in_cluster"]) == ("system:serviceaccount:lamp-system:lamp", False)
    assert "runs with no sandbox" in ran.output


@pytest.mark.sandboxed
def test_missing_permission_is_quoted_with_piped_manifests_and_several_deployments(folder):
    manifests = (
        INSTALL.replace("[create, delete]", "[create]")
        + second_deployment("aide")
        + second_deployment("idle")
    )
    command = [LASTRITES, "check", "--manifests", "-", "--sample", "sample.yaml", "-k", "deleted_cleanly"]
    command += ["--run", f"lamp={MANAGER}", "--run", "aide=sleep 600"]
    ran = subprocess.run(
        command, cwd=folder, env=child_env(), input=manifests, capture_output=True, text=True
    )
    (row,) = json.loads((folder / "results" / "results.json").read_text())["results"]
    assert (ran.returncode, row["verdict"]) == (1, "fail"), ran.stdout
    assert "403" in ran.stdout
    assert 'cannot delete resource "priorityclasses"' in ran.stdout
    assert "left out the Deployment idle: it has no command" in row["warnings"]


@pytest.mark.parametrize(
    ("manifests", "args", "said"),
    [
        (INSTALL.rpartition("---")[0], [], "there is no Deployment in install.yaml. Give the manifests"),
        (
            INSTALL + second_deployment("aide"),
            [],
            "2 Deployments. Give a command for each one to run, as --run",
        ),
        (INSTALL, ["--kind", "Lantern"], "has no object of the kind Lantern. Choose one of: Lamp"),
        (
            INSTALL.replace("{name: lamp, key", "{name: lost, key"),
            [],
            "Secret lamp-system/lost, which nothing creates",
        ),
    ],
    ids=["no Deployment", "no choice", "unknown kind", "missing Secret"],
)
@pytest.mark.sandboxed
def test_bad_input_gets_one_message(folder, manifests, args, said):
    (folder / "install.yaml").write_text(manifests)
    ran = lastrites(folder, "check", *USUAL, "--run", MANAGER, *args)
    assert (ran.code, ran.output.count(said)) == (4, 1)
    assert "Traceback" not in ran.output


@pytest.mark.sandboxed
def test_program_that_exits_is_told_of_once(folder):
    ran = lastrites(
        folder,
        "check",
        *USUAL,
        "--run",
        "sh -c 'echo no such flag; exit 3'",
        "-k",
        "cleanly or holds or controller_is_down",
    )
    assert set(ran.verdicts.values()) == {"error"}
    assert (ran.output.count("exit code 3"), ran.output.count("no such flag")) == (1, 1)
    assert "check its command" in ran.output


@pytest.mark.long
@pytest.mark.sandboxed
@pytest.mark.parametrize(("more", "verdict"), [((), "error"), (("--keeps=outside",), "pass")])
def test_an_open_network_gives_no_blind_pass(folder, more, verdict):
    ran = lastrites(folder, "check", *USUAL, "--run", MANAGER, "--open-network", "-k", "cleanly", *more)
    assert ran.verdicts == {"deleted_cleanly": verdict}
    assert ("none of its calls is seen" in ran.output) == (verdict == "error")


def test_outside_a_known_layout_it_says_what_to_give(tmp_path):
    ran = lastrites(tmp_path, "check")
    assert (ran.code, "there is no config/default here" in ran.output) == (4, True)


def test_written_tests_replace_nothing(folder):
    before = (extended(folder) / "e2e" / "conftest.py").read_text()
    ran = lastrites(folder, "check", *USUAL, "--run", "other", "--write-tests", "e2e")
    assert (ran.code, (folder / "e2e" / "conftest.py").read_text()) == (4, before)
    assert str(folder) not in before
