"""The container engine and the kind binary, and the clusters that a killed run left in them."""

import os
import re
import secrets
import shutil
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil
from packaging.version import Version

from lastrites import timeouts
from lastrites.environment.kind.images import NEWEST_KIND, OLDEST_KIND
from lastrites.errors import LastritesError
from lastrites.host import cache, conda, go, identity
from lastrites.host.commands import ask

PACKAGE = "kubernetes-kind"
CLOUD_PROVIDER = "cloud-provider-kind"

_MODULE = "sigs.k8s.io/kind"
_ENGINES = ("docker", "nerdctl", "podman")  # in the order in which kind looks for them
# What each calls this machine from inside a virtual one, as with Docker Desktop.
_HOST_NAMES = {
    "docker": "host.docker.internal",
    "nerdctl": "host.lima.internal",
    "podman": "host.containers.internal",
}
_TEMPORARY = re.compile(r"lastrites-([0-9a-f]{6}-\d+)-[0-9a-f]{4}(-[a-z0-9-]+)?")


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


def installed_kind(program: str = "kind") -> tuple[Path, Version] | None:
    """The kind on PATH and its version, if there is one that works."""
    found = shutil.which(program)
    try:
        number = found and re.search(r"v(\d+\.\d+\.\d+)", ask(found, "version"))
    except LastritesError:
        return None
    return (Path(found).absolute(), Version(number[1])) if found and number else None


def find_kind(minimum: str = OLDEST_KIND) -> Path:
    """The user's kind if it is new enough, or else conda-forge's, or else a build of its Go module."""
    own = installed_kind()
    if own and own[1] >= Version(minimum):
        return own[0]
    with suppress(conda.NotOffered):
        if Version(conda.resolve(PACKAGE)) >= Version(minimum):
            return conda.install(PACKAGE).program("kind")
    what, version = f"kind {NEWEST_KIND}", f"v{NEWEST_KIND}"

    def build(draft: Path) -> None:
        with tempfile.TemporaryDirectory(dir=draft) as module:
            go.write_module(Path(module), _MODULE, version)
            go.build(what, _MODULE, Path(module), draft / "kind")

    return cache.cached(f"go/kind-{version}", f"building {what}, once", build) / "kind"


def kind_at_hand() -> Path | None:
    """The newest that is on PATH or in the cache. Nothing is fetched."""
    patterns = (f"conda/{PACKAGE}-*/bin/kind", "go/kind-*/kind")
    cached = [str(each) for pattern in patterns for each in cache.home().glob(pattern)]
    found = filter(None, map(installed_kind, ["kind", *cached]))
    return max(found, key=lambda each: each[1], default=(None,))[0]


def kind_for_engine(engine: Path) -> str:
    """The oldest kind that works with it. Before v0.33.0, kind cannot list the clusters of Podman 6."""
    major = engine.name == "podman" and re.search(r"(\d+)\.\d+", ask(engine, "--version"))
    return "0.33.0" if major and int(major[1]) >= 6 else OLDEST_KIND


def host_address(engine: Path, cluster: str) -> str:
    """The address at which the cluster's containers reach this machine."""
    # nerdctl names the gateway only in its description of the network, which it always calls `kind`.
    what = ("network", "kind") if engine.name == "nerdctl" else ("container", f"{cluster}-control-plane")
    described = ask(engine, what[0], "inspect", what[1])
    ours = {each.address for addresses in psutil.net_if_addrs().values() for each in addresses}
    for gateway in re.findall(r'"Gateway":\s*"([\d.]+)"', described):
        if gateway in ours:
            return str(gateway)
    return _HOST_NAMES.get(engine.name, _HOST_NAMES["docker"])


def proxy_exemptions(webhook_host: str | None) -> dict[str, str]:
    """For kind's environment. Its nodes inherit the web proxy, and would send it the calls to webhooks."""
    proxies = urllib.request.getproxies_environment()
    if "https" not in proxies:
        return {}
    hosts = ",".join(filter(None, [proxies.get("no"), *_HOST_NAMES.values(), webhook_host]))
    return {"NO_PROXY": hosts, "no_proxy": hosts}


def running_cloud_provider(engine: Path) -> str | None:
    """Where cloud-provider-kind runs, if it does. It adopts every kind cluster, and holds no Lease in any."""
    for process in psutil.process_iter(["name"]):
        if process.info["name"] == CLOUD_PROVIDER:
            return f"process {process.pid}"
    for line in ask(engine, "ps", "--format={{.Names}} {{.Image}}").splitlines():
        if CLOUD_PROVIDER in line:
            return f"container {line.split()[0]}"
    return None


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
