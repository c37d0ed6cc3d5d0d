"""Generates a fresh kubebuilder project, with the deploy-image plugin and a webhook."""

import os
import subprocess
import sys
from pathlib import Path

from lastrites import Choice, GoModule
from lastrites.errors import LastritesError
from lastrites.host import go

_TOOLS = {
    "kubebuilder": GoModule("sigs.k8s.io/kubebuilder/v4", "v4.16.0"),
    "controller-gen": GoModule("sigs.k8s.io/controller-tools", "v0.22.0", "cmd/controller-gen"),
}


def generate(folder: Path) -> Path:
    kubebuilder, controller_gen = (tool.program(name, Choice("release")) for name, tool in _TOOLS.items())
    env = os.environ | {
        "PATH": f"{go.toolchain().parent}{os.pathsep}{os.environ['PATH']}",
        "CGO_ENABLED": "0",
    }
    kind = ["--group=cache", "--version=v1alpha1", "--kind=Memcached", "--make=false"]
    image = ["--plugins=deploy-image/v1-alpha", "--image=memcached:1.6", "--manifests=false"]
    generators = ["object", "rbac:roleName=manager-role", "crd", "webhook"]
    folder.mkdir()
    commands: list[list[str | Path]] = [
        [
            kubebuilder,
            "init",
            "--domain=example.com",
            "--repo=example.com/memcached",
            "--project-name=memcached",
        ],
        [kubebuilder, "create", "api", *kind, *image],
        [kubebuilder, "create", "webhook", *kind, "--defaulting", "--programmatic-validation"],
        [controller_gen, *generators, "paths=./...", "output:crd:artifacts:config=config/crd/bases"],
    ]
    for command in commands:
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
        if done.returncode:
            raise LastritesError(f"{command[1]} failed: {done.stdout}{done.stderr}")
    return folder


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
