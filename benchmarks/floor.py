"""The start floor, which every speed target is a multiple of: a bare etcd and API server, up to /readyz."""

import tempfile
import time
from pathlib import Path

from lastrites.environment.embedded.programs import Programs
from lastrites.host.files import write_private
from lastrites.host.keys import Authority, new_token
from lastrites.host.ports import free_port
from lastrites.host.process import Process
from lastrites.kube.api import Api
from lastrites.kube.connection import token_connection

_TMPFS = "/dev/shm" if Path("/dev/shm").is_dir() else None


def start_floor() -> float:
    """It shares no flags with the embedded back end, so that slowing that cannot loosen a target."""
    programs, authority, token, port = Programs.fetch(), Authority(), new_token(), free_port()
    api = Api(token_connection(f"https://127.0.0.1:{port}", authority.bundle, token))
    etcd = (
        "--data-dir=data --listen-client-urls=unix://c:0 --advertise-client-urls=unix://c:0 "
        "--listen-peer-urls=unix://p:0 --heartbeat-interval=10 --election-timeout=50"
    )
    server = (
        f"--etcd-servers=unix://c:0 --bind-address=127.0.0.1 --secure-port={port} --token-auth-file=tokens "
        "--advertise-address=127.0.0.1 --tls-cert-file=tls.crt --tls-private-key-file=tls.key "
        "--service-account-key-file=tls.key --service-account-signing-key-file=tls.key "
        "--service-account-issuer=floor --endpoint-reconciler-type=none"
    )
    with tempfile.TemporaryDirectory(dir=_TMPFS) as name:
        folder = Path(name)
        authority.issue(folder)
        write_private(folder / "tokens", f"{token},floor,floor,system:masters\n")
        began = time.monotonic()
        processes = [
            Process("etcd", [programs.path("etcd"), *etcd.split()], cwd=folder),
            Process("kube-apiserver", [programs.path("kube-apiserver"), *server.split()], cwd=folder),
        ]
        try:
            processes[-1].wait_until(api.is_ready, 60, "become ready")
            return time.monotonic() - began
        finally:
            for process in processes:
                process.kill()
