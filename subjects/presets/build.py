"""The synchronizer and each seed's preset controller: the model, or a user's executable."""

import os
import sys

from fakes.presets import MODELLED_VERSION
from lastrites import Build, Choice, Program, bundle
from lastrites.errors import BadInput
from lastrites.kube.manifests import load_manifests

SEED = "seed"  # the standalone seed's cluster. The master is a seed as well
SYNCHRONIZER = "synchronizer"
SEED_CONTROLLERS = {"shared": "preset-controller", "standalone": "preset-controller (seed)"}

_MODEL = (sys.executable, "-P", "-m", "fakes.presets")


def obtain(choice: Choice) -> Build:
    crds = load_manifests(bundle.ROOT / "crds" / "presets.yaml")
    if choice.source == "installed":
        return Build(expects=[crd["metadata"]["name"] for crd in crds])
    if choice.source != "executable" and (choice.source, choice.version) != ("release", MODELLED_VERSION):
        raise BadInput(
            f"presets cannot be built from {choice.path or choice.version}: lastrites has only a model of "
            f"KKP {MODELLED_VERSION}. Give an executable, or `installed` for a real KKP"
        )
    command = [str(choice.path)] if choice.path else _MODEL
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(bundle.ROOT), os.environ.get("PYTHONPATH")]))}
    synchronize = [*command, "synchronizer", "{kubeconfig}", "{kubeconfig}", f"{{kubeconfig:{SEED}}}"]
    mark = [*command, "seed", "{kubeconfig}"]
    programs = [
        Program(SYNCHRONIZER, synchronize, env, ready={"presets"}),
        Program(SEED_CONTROLLERS["shared"], mark, env, ready={"presets"}),
        Program(SEED_CONTROLLERS["standalone"], mark, env, cluster=SEED, ready={"presets"}),
    ]
    return Build(programs, crds)
