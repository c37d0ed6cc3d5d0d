"""How `lastrites why` grows with the cluster: python -m benchmarks.why [SIZE...]

It fills a real API server with chains of ConfigMaps, each owned by the one before. In every tenth chain
all are terminating, and held by a finalizer.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lastrites.environment.environment import Environment
from lastrites.kube.api import Api
from lastrites.kube.kinds import CONFIG_MAP, NAMESPACE, Json
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES

CHAIN = 100
PLACE = "crowded"
QUESTIONS = (
    ["configmap/link-0-0", "-n", PLACE],
    ["-A", "--older-than=0"],
    ["-A", "--older-than=0", "-o=json"],
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[5_000, 50_000], metavar="SIZE")
    sizes = sorted(parser.parse_args().sizes)
    environment = Environment(Settings())
    try:
        environment.prepare([KUBERNETES])
        plane, chains = environment.plane(), 0
        plane.api.create(NAMESPACE.manifest(PLACE))
        print("| objects | command | wall s | CPU s | peak MiB |\n|---|---|---|---|---|")
        for size in sizes:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(partial(add_chain, plane.api), range(chains, size // CHAIN)))
            chains = size // CHAIN
            for question in QUESTIONS:
                figures = measure(plane.kubeconfig, question)
                print(f"| {chains * CHAIN:,} | `why {' '.join(question)}` | {figures} |", flush=True)
    finally:
        environment.close()


def add_chain(api: Api, number: int) -> None:
    stuck = number % 10 == 0
    metadata: Json = {"namespace": PLACE, "finalizers": ["example.com/keep"] if stuck else []}
    for link in range(CHAIN):
        name = f"link-{number}-{link}"
        uid = api.create(CONFIG_MAP.manifest(name, metadata, data={"filler": "x" * 200}))["metadata"]["uid"]
        metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}]
        if stuck:
            api.delete(CONFIG_MAP, name, PLACE)


def measure(kubeconfig: Path, question: list[str]) -> str:
    began = time.monotonic()
    command = [sys.executable, "-m", "lastrites", "why", f"--kubeconfig={kubeconfig}", *question]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"lastrites why ended with {child.returncode}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.monotonic() - began:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {peak:.0f}"


if __name__ == "__main__":
    main()
