"""One kind cluster, from its creation or reuse to its deletion."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from lastrites.environment.existing.remote import RemoteCluster
from lastrites.environment.kind import tools
from lastrites.errors import LastritesError
from lastrites.host import progress, reaper
from lastrites.host.commands import ask
from lastrites.host.process import Process
from lastrites.kube.kinds import NAMESPACE, dig
from lastrites.settings import Settings

_MADE_BY_US = "lastrites/made-this-cluster"  # an annotation on kube-system
_DRIVER = Path(__file__).with_name("driver.py")

# A lone node needs no election, and on a busy machine its programs would lose their own and restart.
_NO_ELECTION = {"leader-elect": "false"}
# With no apiVersion, kind applies a patch to whichever version of kubeadm's configuration the image has.
_PATCH = {
    "kind": "ClusterConfiguration",
    "controllerManager": {"extraArgs": {"kube-api-qps": "1000", "kube-api-burst": "2000", **_NO_ELECTION}},
    "scheduler": {"extraArgs": _NO_ELECTION},
}
CONFIG = {
    "kind": "Cluster",
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "nodes": [{"role": "control-plane"}],
    "kubeadmConfigPatches": [json.dumps(_PATCH)],
}


class ManagedCluster:
    def __init__(self, name: str, folder: Path, image: str, kind: Path, settings: Settings) -> None:
        self._env = {**os.environ, **tools.proxy_exemptions(settings.webhook_host)}
        self.name, self._folder, self._kind = name, folder, kind
        self._kubeconfig, config = folder / "kubeconfig", folder / "kind.yaml"
        config.write_text(json.dumps(CONFIG))
        # pytest-kind downloads a kubectl only when asked to run one, which it never is here.
        paths = {"kind": kind, "kubectl": settings.kind.kubectl or shutil.which("kubectl") or "kubectl"}
        self._details = {
            "name": name,
            "image": image,
            "config": config,
            "kubeconfig": self._kubeconfig,
            **paths,
        }
        self._deletion = tools.deletion(kind, name, self._kubeconfig)
        self._process: Process | None = None
        self._will_be_deleted = self._kept = False

    def begin(self) -> None:
        self.is_new = self.name not in tools.clusters(self._kind)
        if self.is_new:
            self._delete_at_exit()  # even one that is to be kept: half a cluster is of no use
        else:
            # pytest-kind counts on the kubeconfig that it wrote when it made the cluster.
            ask(self._kind, "export", "kubeconfig", f"--name={self.name}", f"--kubeconfig={self._kubeconfig}")
        self._drive("create")

    def finish(self) -> RemoteCluster:
        self._await("create")
        remote = RemoteCluster(self._kubeconfig, self._folder)
        if self.is_new:
            remote.api.patch(NAMESPACE, "kube-system", {"metadata": {"annotations": {_MADE_BY_US: "true"}}})
        self.is_ours = self.is_new or bool(
            dig(remote.system_namespace, "metadata", "annotations", _MADE_BY_US)
        )
        return remote

    def decide(self, *, keep: bool) -> bool:
        """Returns whether it will be deleted. One that lastrites did not make never is."""
        self._kept = keep or not self.is_ours
        if self._kept:
            self._will_be_deleted = False
            reaper.forget_command(*self._deletion)
        else:
            self._delete_at_exit()
        return self._will_be_deleted

    def close(self) -> None:
        if self._process:
            self._process.kill()
        if self._will_be_deleted:
            with progress.working(f"deleting the kind cluster {self.name}"):
                self._drive("delete")
                self._await("delete")
            reaper.forget_command(*self._deletion)
        elif self._kept:
            command = shlex.join([str(self._kind), "delete", "cluster", f"--name={self.name}"])
            progress.say(f"kept the kind cluster {self.name}. To delete it: {command}")

    def _delete_at_exit(self) -> None:
        self._will_be_deleted = True
        reaper.run_at_exit(*self._deletion)

    def _drive(self, action: str) -> None:
        command = [sys.executable, "-P", str(_DRIVER), action, json.dumps(self._details, default=str)]
        self._process = Process("kind", command, cwd=self._folder, env=self._env)

    def _await(self, action: str) -> None:
        assert self._process
        code = self._process.wait()
        self._process.kill()
        if code:
            raise LastritesError(f"kind could not {action} the cluster {self.name}. {self._process.tail()}")
