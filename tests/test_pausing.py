"""--hold and --step, in a real terminal."""

import json
import subprocess
import time
from pathlib import Path

import pexpect
import psutil
import pytest

from lastrites import timeouts
from subjects.cloud_provider import SUBJECT
from tests.command import LASTRITES, child_env, lastrites
from tests.processes import alive, bare_path

PROMPT = "Enter goes on; Ctrl-C cleans up and stops."
REPRODUCES = "annotating_a_terminating_service_does_not_revive_it"

STEPPED = """
from lastrites import eventually

def test_stepped(cluster, step):
    with step("a ConfigMap is held"):
        held = cluster.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "finalizers": ["a.b/c"]}}
        )
    with step("it is deleted"):
        held.delete()
        eventually(held.terminating)
    with step("it goes"):
        eventually(held.gone, seconds=2)
"""


def in_terminal(folder, *args, **env):
    arguments, env = ["run", "--color=no", *args], child_env(**env)
    return pexpect.spawn(LASTRITES, arguments, cwd=folder, env=env, encoding="utf-8", timeout=900)


def next_pause(terminal):
    terminal.expect_exact(PROMPT)
    print(terminal.before)
    return terminal.before.replace("\r", "")


def end_of(terminal):
    terminal.expect(pexpect.EOF)
    terminal.close()
    return terminal.before


def offered(said):
    block = said.partition("in another terminal:\n")[2].partition("\n\n")[0]
    return [line.strip() for line in block.splitlines()]


def shell(lines):
    done = subprocess.run(["sh", "-ec", "\n".join(lines)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(folder):
    return json.loads((folder / "results" / "results.json").read_text())["results"]


def test_hold_keeps_everything_alive_until_ctrl_c(tmp_path):
    SUBJECT.obtain(SUBJECT.default)  # while there is a Go on PATH
    selection = f"{REPRODUCES} or after_cleanup_is_ignored"
    terminal = in_terminal(tmp_path, "--hold", "-k", selection, PATH=bare_path(tmp_path))
    said = next_pause(terminal)
    assert f"Holding {REPRODUCES}: reproduced" in said  # and not at the scenario before it, which passes
    family = psutil.Process(terminal.pid).children(recursive=True)
    assert {"etcd", "kube-apiserver", "manager"} <= {each.name() for each in family if alive(each)}

    commands = offered(said)
    assert "kubernetes-client" in shell([commands[0], "command -v kubectl"])
    assert any(" why services/web " in each for each in commands)
    seen = shell(commands)
    assert "deletionTimestamp" in seen
    assert "SyncLoadBalancerFailed" in seen

    terminal.sendintr()
    assert "1 pass, 1 reproduced" in end_of(terminal)
    assert terminal.exitstatus == pytest.ExitCode.INTERRUPTED
    assert [row["verdict"] for row in rows(tmp_path)] == ["pass", "reproduced"]
    timeouts.poll(lambda: not any(map(alive, family)), 60, lambda: f"some of {family} are alive")
    kubeconfig = next(each for each in commands if "KUBECONFIG=" in each).partition("=")[2]
    assert not Path(kubeconfig).exists()


def test_step_waits_before_each_step_and_no_timeout_runs(tmp_path):
    (tmp_path / "test_stepped.py").write_text(STEPPED)
    terminal = in_terminal(tmp_path, "--step", "test_stepped.py")
    said = next_pause(terminal)
    assert "Next step: a ConfigMap is held" in said
    exports = [each for each in offered(said) if each.startswith("export ")]
    namespace = offered(said)[-1].split()[-1]

    def kubectl(arguments):
        return shell([*exports, f"kubectl -n {namespace} {arguments}"])

    assert "held" not in kubectl("get configmaps")
    terminal.sendline()
    assert "Next step: it is deleted" in next_pause(terminal)
    assert "deletionTimestamp" not in kubectl("get configmap held -o yaml")
    terminal.sendline()
    assert "Next step: it goes" in next_pause(terminal)
    time.sleep(2.5)  # longer than the step may wait
    kubectl("""patch configmap held --type=merge -p '{"metadata": {"finalizers": null}}'""")
    terminal.sendline()
    assert "1 scenario: 1 pass" in end_of(terminal)
    assert terminal.exitstatus == 0


def test_a_pause_cannot_be_shared_between_workers(tmp_path):
    ran = lastrites(tmp_path, "run", "--hold", "-n2")
    assert ran.code == 4
    assert "--hold stops one scenario at a time, so it cannot be used with -n" in ran.output


def test_a_pause_needs_a_terminal(tmp_path):
    command = [LASTRITES, "run", "--step"]
    done = subprocess.run(
        command, cwd=tmp_path, env=child_env(), start_new_session=True, capture_output=True, text=True
    )
    assert done.returncode == 4
    assert "--step waits for Enter, and there is no terminal" in done.stderr
