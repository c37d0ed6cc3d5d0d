"""Calls pytest-kind's KindCluster, as a process of its own.

KindCluster writes `.pytest-kind/` in the working folder, and runs kind with its caller's output and signals.
From here, the folder is a temporary one, the output explains a failure, and a run that ends can stop it.
"""

import json
import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster


def main(action: str, details: str) -> None:
    asked = json.loads(details)
    cluster = KindCluster(
        asked["name"],
        Path(asked["kubeconfig"]),
        image=asked["image"],
        kind_path=Path(asked["kind"]),
        kubectl_path=Path(asked["kubectl"]),
    )
    try:
        if action == "create":
            cluster.create(asked["config"])
        else:
            cluster.delete()
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)  # kind has said why


if __name__ == "__main__":
    main(*sys.argv[1:])
