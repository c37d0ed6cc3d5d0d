"""What a program in the sandbox can and cannot reach. Every credential here is made up."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from lastrites import timeouts
from lastrites.deploy.pod import containers
from lastrites.host import loopback, sandbox, toolchains
from lastrites.host.process import Process
from lastrites.host.sandbox.network import PrivateNetwork
from lastrites.host.workspace import Workspace
from lastrites.subject import Program, Sandbox
from tests.command import executable

SECRET = "made-up-secret"


def planted(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv(sandbox.VARIABLE, sandbox.bubblewrap.program())
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in (".kube/config", ".aws/credentials", "keys.json", ".local/share/keyrings/login"):
        planted(tmp_path / "home" / name)
    return tmp_path / "home"


@pytest.fixture
def project(home):
    return planted(home / "project" / "README", "read me").parent


@pytest.fixture
def start():
    with closing(Workspace()) as workspace, closing(PrivateNetwork()) as network:
        started = []

        def start(folder, *command, paths=(), volumes=(), credentials=()):
            scratch, lines = workspace.folder("pod"), []
            program = Program("it", list(map(str, command)), folder=folder, sandbox=Sandbox(paths=paths))
            env = toolchains.variables()
            container = containers.from_machine(program, program.command, env, credentials, scratch)
            for each in volumes:
                container.files.mount(each, planted(workspace.folder("volume") / "mark", "volume").parent)
            started.append(container.start("it", "pod", network, scratch, lines.append))
            return started[-1], lines

        start.workspace, start.network = workspace, network
        yield start
        for each in started:
            each.kill()


@pytest.fixture
def output(start):
    def output(folder, *command, **options):
        process, lines = start(folder, *command, **options)
        process.wait()
        return "\n".join(lines)

    return output


@pytest.mark.sandboxed
def test_no_credential_can_be_read(home, project, tmp_path, start, output, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", f"{planted(project / 'dev.conf')}:{planted(tmp_path / 'prod.conf')}")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(planted(project / "deploy" / "key.json")))
    monkeypatch.setenv("SOME_TOKEN", SECRET)
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{os.environ['PATH']}")
    planted(home / ".local/bin/tool", "a tool")
    planted(project / ".env"), planted(project / ".git/config"), planted(start.workspace.path / "admin")
    (project / "link").symlink_to(home / ".aws")
    search = f"grep -Rs {SECRET[:-1]}. {tmp_path} {start.workspace.path}; cat README ~/.local/bin/tool; env"
    said = output(
        project,
        "/bin/sh",
        "-c",
        search,
        "sh",
        home / "keys.json",
        credentials=[planted(project / "admin.conf")],
    )
    assert "read mea tool" in said
    assert SECRET not in said


@pytest.mark.sandboxed
def test_it_sees_no_other_process_and_none_of_the_machines_own_folders(project, output):
    said = output(project, "/bin/sh", "-c", "echo /proc/[0-9]* /run/* /var/tmp/* /etc/shadow* /var/l*")
    assert said == "/proc/1 /run/* /var/tmp/* /etc/shadow* /var/l*"


@pytest.mark.sandboxed
def test_it_writes_only_to_the_project(home, project, tmp_path, output):
    shared, hook = (
        planted(tmp_path / "shared" / "data", "let in"),
        planted(project / ".git/hooks/pre-commit", ""),
    )
    script = (
        f"cat {shared}; for each in made ~/keys.json {shared} {hook} {tmp_path}/new; do echo x > $each; done"
    )
    assert "let in" in output(project, "/bin/sh", "-c", script, paths=[shared.parent])
    assert (project / "made").read_text() == "x\n"
    assert [each.read_text() for each in (home / "keys.json", shared, hook)] == [SECRET, "let in", ""]
    assert not (tmp_path / "new").exists()


@pytest.mark.sandboxed
def test_project_that_is_the_home_folder_shows_only_the_program(home, output):
    planted(home / "helper.py", "")
    planted(home / "main.py", "import helper, os; print(sorted(os.listdir())); open('keys.json', 'w')")
    said = output(home, sys.executable, "-B", "main.py")
    assert (said, (home / "keys.json").read_text()) == ("['helper.py', 'main.py']", SECRET)


@pytest.mark.sandboxed
def test_virtual_environment_under_the_home_folder_works_through_a_link_to_its_script(home, project, output):
    venv = home / ".local/share/pipx/tool"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    planted(next(venv.glob("lib/*/site-packages")) / "library.py", "print('imported')")
    planted(venv / "bin/tool", f"#!{venv}/bin/python\nimport library").chmod(0o755)
    (home / "bin").mkdir()
    (home / "bin/tool").symlink_to(venv / "bin/tool")
    assert output(project, home / "bin/tool") == "imported"


@pytest.mark.sandboxed
def test_volumes_go_anywhere_and_leave_nothing_behind(output):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        project = planted(Path(name, "x", "README"), "project").parent
        volumes = [Path("/tmp"), Path("/usr/local/lamp"), project / "conf"]
        said = output(project, "/bin/cat", "README", *(each / "mark" for each in volumes), volumes=volumes)
        assert said == "project" + "volume" * 3
        assert ([each.name for each in project.iterdir()], volumes[1].exists()) == (["README"], False)


@pytest.mark.sandboxed
@pytest.mark.parametrize("ending", ["exit", "exec setsid sleep 600"])
def test_no_daemon_outlives_it(project, start, ending):
    daemon = executable(project / "daemon", "echo started; sleep 600; exit")
    process, lines = start(
        project, "/bin/sh", "-c", f"setsid {daemon} & while [ ! -e go ]; do sleep 0.01; done; {ending}"
    )
    timeouts.poll(lambda: lines, timeouts.ASSERTION, process.tail)
    family = psutil.Process(process.pid).children(recursive=True)
    assert len(family) >= 2
    (project / "go").touch()
    process.wait() if ending == "exit" else process.kill()
    assert [each for each in family if each.is_running()] == []


@pytest.mark.sandboxed
def test_harness_listens_inside_on_any_address_and_port(project, start, output):
    script = """
import socket
socket.socket(type=socket.SOCK_DGRAM).sendto(b"name", ("127.0.0.53", 53))
socket.create_connection(("127.9.9.9", 443)).send(b"call")
print([name for _, name in socket.if_nameindex() if name.startswith(("lo", "e"))])
"""
    with (
        start.network.listen("127.0.0.53", 53, socket.SOCK_DGRAM) as names,
        start.network.listen("127.9.9.9", 443) as server,
    ):
        assert output(project, sys.executable, "-c", script) == "['lo']"
        with server.accept()[0] as connection:
            assert (names.recv(9), connection.recv(9)) == (b"name", b"call")


@pytest.mark.sandboxed
def test_start_leaves_no_process_or_descriptor(project, output):
    def count():
        with closing(PrivateNetwork()):
            output(project, shutil.which("true"))
        return len(psutil.Process().children(recursive=True)), psutil.Process().num_fds()

    first = count()
    assert all(now <= before for _ in range(3) for now, before in zip(count(), first, strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs seccomp")
def test_plain_program_that_asks_for_every_interface_gets_loopback():
    script = """
import json, socket
from lastrites.host.ports import free_port
servers = [socket.create_server(("", free_port()))]
if socket.has_dualstack_ipv6():
    servers += [socket.create_server(("", free_port()), family=socket.AF_INET6, dualstack_ipv6=True)]
    socket.create_connection(("127.0.0.1", servers[1].getsockname()[1]))
print(json.dumps([each.getsockname()[0] for each in servers]))
"""
    lines = []
    loopback.confined(lambda: Process("it", [sys.executable, "-c", script], on_line=lines.append)).wait()
    assert json.loads(lines[-1]) in (["127.0.0.1"], ["127.0.0.1", "::ffff:127.0.0.1"])
