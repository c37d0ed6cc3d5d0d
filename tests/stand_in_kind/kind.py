"""The stand-in's command line: FOLDER OWNER_PID, and then kind's own arguments.

Files in FOLDER steer it: `fails` makes `create` fail with that text, and `hangs` makes it never finish.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

FLAGS = {
    "create cluster": ["--name", "--kubeconfig", "--image", "--config"],
    "delete cluster": ["--name", "--kubeconfig"],
    "export kubeconfig": ["--name", "--kubeconfig"],
    "get clusters": [],
    "version": [],
}


def main(folder, owner, *args):
    folder, command = Path(folder), " ".join(args[:2])
    with (folder / "calls").open("a") as log:
        print(json.dumps(args), file=log)
    parser = argparse.ArgumentParser(f"kind {command}", allow_abbrev=False)
    for flag in FLAGS[command]:
        # The real one would fall back on the user's own kubeconfig.
        parser.add_argument(flag, required=flag in ("--name", "--kubeconfig"))
    options, clusters = parser.parse_args(args[2:]), folder / "clusters"
    if command == "version":
        print("kind v0.33.0 stand-in")
    elif command == "get clusters":
        names = sorted(each.name for each in clusters.glob("*"))
        print("\n".join(names) or "No kind clusters found.", file=sys.stdout if names else sys.stderr)
    elif command == "delete cluster":
        delete(clusters / options.name)
    else:
        if command == "create cluster":
            create(folder, clusters / options.name, owner, options)
        shutil.copyfile(clusters / options.name / "admin.conf", options.kubeconfig)


def create(folder, cluster, owner, options):
    if cluster.exists():
        sys.exit(f"ERROR: failed to create cluster: {cluster.name} already exists")
    cluster.mkdir(parents=True)
    (folder / "no_proxy").write_text(os.environ.get("NO_PROXY", ""))  # which a node would inherit
    if (folder / "fails").exists():
        sys.exit((folder / "fails").read_text())
    while (folder / "hangs").exists():
        time.sleep(0.05)
    version = re.search(r":v(\d+\.\d+)", options.image or ":v1.34")[1]
    with (cluster / "log").open("w") as log:
        node = subprocess.Popen(
            [sys.executable, "-P", "-m", "tests.stand_in_kind.node", owner, version, options.config or ""],
            cwd=cluster,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    if not node.stdout.readline():
        sys.exit(f"ERROR: failed to create cluster: {(cluster / 'log').read_text()}")


def delete(cluster):
    """The node stops its processes when it finds its `running` file gone, and then removes its `pid` file."""
    if (cluster / "running").exists():
        (cluster / "running").unlink()
        while (cluster / "pid").exists() and _is_alive(cluster / "pid"):
            time.sleep(0.02)
    shutil.rmtree(cluster, ignore_errors=True)


def _is_alive(pid_file):
    try:
        os.kill(int(pid_file.read_text()), 0)
    except (OSError, ValueError):
        return False
    return True


if __name__ == "__main__":
    main(*sys.argv[1:])
