"""One kind cluster, from its creation or reuse to its deletion."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from lastrites.backends import kind_tools
from lastrites.backends.site import Site
from lastrites.errors import LastritesError
from lastrites.host import progress, reaper
from lastrites.host.process import Process
from lastrites.kube.kinds import NAMESPACE, dig

_MADE_BY_US = "lastrites/made-this-cluster"  # an annotation on kube-system
_DRIVER = Path(__file__).with_name("kind_driver.py")

# With no apiVersion, kind applies a patch to whichever version of kubeadm's configuration the image has.
_PATCH = {
    "kind": "ClusterConfiguration",
    "controllerManager": {"extraArgs": {"kube-api-qps": "1000", "kube-api-burst": "2000"}},
}
CONFIG = {
    "kind": "Cluster",
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "nodes": [{"role": "control-plane"}],
    "kubeadmConfigPatches": [json.dumps(_PATCH)],
}


class ManagedCluster:
    def __init__(self, name: str, folder: Path, image: str, kind: Path, kubectl: Path | None) -> None:
        self.name, self._folder, self._kind = name, folder, kind
        self._kubeconfig, config = folder / "kubeconfig", folder / "kind.yaml"
        config.write_text(json.dumps(CONFIG))
        # pytest-kind downloads a kubectl only when asked to run one, which it never is here.
        paths = {"kind": kind, "kubectl": kubectl or shutil.which("kubectl") or "kubectl"}
        self._details = {
            "name": name,
            "image": image,
            "config": config,
            "kubeconfig": self._kubeconfig,
            **paths,
        }
        self._deletion = kind_tools.deletion(kind, name, self._kubeconfig)
        self._process: Process | None = None
        self._doomed = self._kept = False

    def begin(self) -> None:
        self.is_new = self.name not in kind_tools.clusters(self._kind)
        if self.is_new:
            self._doom()  # even one that is to be kept: half a cluster is of no use
        else:
            # pytest-kind counts on the kubeconfig that it wrote when it made the cluster.
            kind_tools.ask(
                self._kind, "export", "kubeconfig", f"--name={self.name}", f"--kubeconfig={self._kubeconfig}"
            )
        self._drive("create")

    def finish(self) -> Site:
        self._await("create")
        site = Site(self._kubeconfig, self._folder)
        if self.is_new:
            site.api.patch(NAMESPACE, "kube-system", {"metadata": {"annotations": {_MADE_BY_US: "true"}}})
        self.is_ours = self.is_new or bool(dig(site.system_namespace, "metadata", "annotations", _MADE_BY_US))
        return site

    def decide(self, *, keep: bool) -> bool:
        """Returns whether it will be deleted. One that lastrites did not make never is."""
        self._kept = keep or not self.is_ours
        if self._kept:
            self._doomed = False
            reaper.forget_command(*self._deletion)
        else:
            self._doom()
        return self._doomed

    def close(self) -> None:
        if self._process:
            self._process.kill()
        if self._doomed:
            with progress.working(f"deleting the kind cluster {self.name}"):
                self._drive("delete")
                self._await("delete")
            reaper.forget_command(*self._deletion)
        elif self._kept:
            command = shlex.join([str(self._kind), "delete", "cluster", f"--name={self.name}"])
            progress.say(f"kept the kind cluster {self.name}. To delete it: {command}")

    def _doom(self) -> None:
        self._doomed = True
        reaper.run_at_exit(*self._deletion)

    def _drive(self, action: str) -> None:
        command = [sys.executable, "-P", str(_DRIVER), action, json.dumps(self._details, default=str)]
        self._process = Process("kind", command, cwd=self._folder)

    def _await(self, action: str) -> None:
        assert self._process
        code = self._process.wait()
        self._process.kill()
        if code:
            raise LastritesError(f"kind could not {action} the cluster {self.name}. {self._process.tail()}")
