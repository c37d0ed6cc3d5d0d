"""How `lastrites why` grows with the cluster: python -m benchmarks.why [SIZE...]

It fills a real API server with chains of custom objects, each owned by the one before. In every tenth chain
all are terminating, and held by a finalizer. All refer to one more, and have the name of another as a value.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lastrites.environment.environment import Environment
from lastrites.kube.api import Api
from lastrites.kube.kinds import CRD, NAMESPACE, Json, Kind
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES

CHAIN = 100
CROWDED = "crowded"
LINK = Kind("example.com/v1", "Link", "links")
HELD = ["example.com/keep"]
QUESTIONS = (
    ["link/link-0-0", "-n", CROWDED],
    ["link/used-by-all", "-n", CROWDED],
    ["link/north", "-n", CROWDED],
    ["link/alone", "-n", "default"],
    ["-A", "--older-than=0"],
    ["-A", "--older-than=0", "-o=json"],
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[5_000, 50_000], metavar="SIZE")
    parser.add_argument("--against", metavar="PROGRAM", help="another release's `lastrites`, to measure too")
    options = parser.parse_args()
    programs = [[sys.executable, "-m", "lastrites"], *([[options.against]] if options.against else [])]
    environment = Environment(Settings())
    try:
        environment.prepare([KUBERNETES])
        plane, chains = environment.plane(), 0
        plane.install_crds([definition()])
        plane.api.create(NAMESPACE.manifest(CROWDED))
        for name, namespace in (("used-by-all", CROWDED), ("north", CROWDED), ("alone", "default")):
            plane.api.create(LINK.manifest(name, {"namespace": namespace, "finalizers": HELD}))
            plane.api.delete(LINK, name, namespace)
        for size in sorted(options.sizes):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(partial(add_chain, plane.api), range(chains, size // CHAIN)))
            chains = size // CHAIN
            for question in QUESTIONS:
                figures = " | ".join(measure(each, plane.kubeconfig, question) for each in programs)
                print(f"| {chains * CHAIN:,} | `why {' '.join(question)}` | {figures} |", flush=True)
    finally:
        environment.close()


def definition() -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": LINK.group, "scope": "Namespaced", "names": {"kind": LINK.name, "plural": LINK.plural}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return CRD.manifest(f"{LINK.plural}.{LINK.group}", spec=spec | {"versions": versions})


def add_chain(api: Api, number: int) -> None:
    stuck = number % 10 == 0
    metadata: Json = {"namespace": CROWDED, "finalizers": HELD if stuck else []}
    spec = {"linkRef": {"name": "used-by-all"}, "facing": "north", "size": 3, "filler": "x" * 200}
    for link in range(CHAIN):
        name = f"link-{number}-{link}"
        uid = api.create(LINK.manifest(name, metadata, spec=spec))["metadata"]["uid"]
        metadata["ownerReferences"] = [
            {"apiVersion": LINK.api_version, "kind": LINK.name, "name": name, "uid": uid}
        ]
        if stuck:
            api.delete(LINK, name, CROWDED)


def measure(program: list[str], kubeconfig: Path, question: list[str]) -> str:
    """The time includes that of the kubectl that signs in."""
    child = subprocess.Popen(
        [*program, "why", f"--kubeconfig={kubeconfig}", *question], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"lastrites why ended with {child.returncode}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {peak:.0f} MiB"


if __name__ == "__main__":
    main()
