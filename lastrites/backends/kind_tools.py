"""The container engine and the kind binary, and the clusters that a killed run left in them."""

import os
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
from packaging.version import Version

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.host import conda, identity

# The oldest kind that is made for the node images that we pin, which have containerd 2.
MINIMUM = "0.27.0"

_ENGINES = ("docker", "nerdctl", "podman")  # in the order in which kind looks for them
_TEMPORARY = re.compile(r"lastrites-([0-9a-f]{6}-\d+)-[0-9a-f]{4}(-seed)?")


class NoEngine(LastritesError):
    """kind has nothing to run on."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"kind needs a container engine, and {reason}\n"
            "--backend embedded runs the same scenarios without one."
        )
        self.reason = reason


def find_engine() -> Path:
    """The engine that kind will use, once it has answered."""
    chosen = os.environ.get("KIND_EXPERIMENTAL_PROVIDER")
    names = (chosen,) if chosen else _ENGINES
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        raise NoEngine(f"there is no {' or '.join(names)} on PATH.")
    try:
        ask(found, "info")
    except LastritesError as error:
        raise NoEngine(str(error)) from None
    return Path(found)


def installed_kind() -> tuple[Path, Version] | None:
    """The kind on PATH and its version, if there is one that works."""
    found = shutil.which("kind")
    try:
        number = found and re.search(r"v(\d+\.\d+\.\d+)", ask(found, "version"))
    except LastritesError:
        return None
    return (Path(found).absolute(), Version(number[1])) if found and number else None


def find_kind() -> Path:
    """The user's kind if it is new enough, and conda-forge's if not."""
    own = installed_kind()
    return own[0] if own and own[1] >= Version(MINIMUM) else conda.install("kubernetes-kind").program("kind")


def host_address(engine: Path, cluster: str) -> str:
    """The address at which the cluster's containers reach this machine."""
    described = ask(engine, "container", "inspect", f"{cluster}-control-plane")
    ours = {each.address for addresses in psutil.net_if_addrs().values() for each in addresses}
    for gateway in re.findall(r'"Gateway":\s*"([\d.]+)"', described):
        if gateway in ours:
            return str(gateway)
    # The gateway belongs to a virtual machine, as with Docker Desktop.
    return "host.containers.internal" if engine.name == "podman" else "host.docker.internal"


def temporary_name() -> str:
    """A name for a cluster that must not outlive this process."""
    return f"lastrites-{identity.process_name()}-{secrets.token_hex(2)}"


def clusters(kind: Path) -> list[str]:
    return ask(kind, "get", "clusters").split()


def abandoned_clusters(kind: Path) -> list[str]:
    """Those of runs that have ended: never a kept one, a named one, or one that a live run uses."""
    names = filter(None, map(_TEMPORARY.fullmatch, clusters(kind)))
    return [found[0] for found in names if identity.has_ended(found[1])]


def deletion(kind: Path, name: str, kubeconfig: Path) -> tuple[str, ...]:
    """The command. Without a kubeconfig of its own, kind would edit the user's."""
    return str(kind), "delete", "cluster", f"--name={name}", f"--kubeconfig={kubeconfig}"


def delete_cluster(kind: Path, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        ask(*deletion(kind, name, Path(folder, "kubeconfig")), seconds=timeouts.CONTROL_PLANE_START)


def ask(program: Path | str, *args: str, seconds: float = timeouts.REQUEST) -> str:
    """Run a short command and return its standard output."""
    shown, patience = shlex.join([Path(program).name, *args]), timeouts.scaled(seconds)
    try:
        done = subprocess.run(
            [program, *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=patience,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise LastritesError(f"`{shown}` did not answer within {patience:g} s.") from None
    except OSError as error:
        raise LastritesError(f"`{shown}` could not be run: {error.strerror}.") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-5:]
        raise LastritesError("\n  ".join([f"`{shown}` failed (exit code {done.returncode}).", *said]))
    return done.stdout
