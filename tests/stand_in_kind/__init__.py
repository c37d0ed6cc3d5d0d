"""Stand-ins for `kind` and `docker`, for machines that can run no container.

A cluster is a real control plane of local processes on loopback, set up as kubeadm sets one up. What this
cannot show: that the node images start, and that a container reaches this machine.
"""

import json
import os
import shlex
import sys
from pathlib import Path

from tests.command import executable, execute

_ROOT = Path(__file__).parents[2]


class StandIn:
    def __init__(self, folder, *, gateway="127.0.0.1"):
        self.folder, self.bin = folder, folder / "bin"
        self.bin.mkdir(parents=True)
        call = [sys.executable, "-P", "-m", "tests.stand_in_kind.kind", str(folder), str(os.getpid())]
        self.kind = executable(
            self.bin / "kind", f'PYTHONPATH={shlex.quote(str(_ROOT))} exec {shlex.join(call)} "$@"'
        )
        described = json.dumps(
            [{"NetworkSettings": {"Gateway": "", "Networks": {"kind": {"Gateway": gateway}}}}]
        )
        self.docker = executable(self.bin / "docker", f"[ \"$1\" = info ] || echo '{described}'")

    @property
    def env(self):
        return {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "KIND_EXPERIMENTAL_PROVIDER": "docker"}

    @property
    def clusters(self):
        return sorted(each.name for each in self.folder.glob("clusters/*"))

    @property
    def calls(self):
        log = self.folder / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def create(self, name):
        """A cluster that lastrites did not make. Returns its kubeconfig."""
        kubeconfig = self.folder / f"{name}.kubeconfig"
        made = execute(
            self.folder, self.kind, "create", "cluster", f"--name={name}", f"--kubeconfig={kubeconfig}"
        )
        assert made.code == 0
        return kubeconfig

    def close(self):
        for name in self.clusters:
            execute(
                self.folder, self.kind, "delete", "cluster", f"--name={name}", f"--kubeconfig={os.devnull}"
            )
