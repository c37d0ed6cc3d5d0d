"""How each of the control plane's programs is configured. Paths are within its working folder."""

from pathlib import Path

from packaging.version import Version

from lastrites.environment.setup import ClusterSetup
from lastrites.proxy import egress

# etcd takes "host:port" as the name of a socket in its working folder, which only this user can enter.
_ETCD_CLIENTS, _ETCD_PEERS = "unix://clients:0", "unix://peers:0"
FRONT_PROXY = "front-proxy"  # the API server's name, and its files', when it calls an aggregated API
SMALL_CLUSTER_CONTROLLERS = ("garbagecollector", "namespace", "serviceaccount", "job")


def etcd() -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={_ETCD_CLIENTS}",
        f"--advertise-client-urls={_ETCD_CLIENTS}",
        f"--listen-peer-urls={_ETCD_PEERS}",
        f"--initial-advertise-peer-urls={_ETCD_PEERS}",
        f"--initial-cluster=default={_ETCD_PEERS}",
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--unsafe-no-fsync",
        "--enable-grpc-gateway=false",  # it would dial its own socket through HTTPS_PROXY
    ]


def api_server(port: int, etcd_version: str, setup: ClusterSetup) -> list[str]:
    # With an older etcd, a streaming list times out, and so does any watch that names no resourceVersion.
    gates = ["--feature-gates=WatchList=false"] if Version(etcd_version) < Version("3.4.31") else []
    return [
        f"--etcd-servers={_ETCD_CLIENTS}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        egress.FLAG,
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=tls.key",
        "--service-account-signing-key-file=tls.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--endpoint-reconciler-type=none",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
        "--allow-privileged=true",
        "--requestheader-client-ca-file=ca.crt",
        f"--requestheader-allowed-names={FRONT_PROXY}",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        f"--proxy-client-cert-file={FRONT_PROXY}.pem",
        f"--proxy-client-key-file={FRONT_PROXY}.pem",
        *gates,
        *_feature_gates(setup),
        *setup.api_server,
    ]


def controller_manager(kubeconfig: Path, setup: ClusterSetup) -> list[str]:
    full = [
        "--use-service-account-credentials",
        "--service-account-private-key-file=tls.key",
        "--root-ca-file=ca.crt",
        "--flex-volume-plugin-dir=volume-plugins",  # or it would make a folder under /usr
        "--pvclaimbinder-sync-period=3s",  # after a conflict, nothing else brings it back to a claim
        "--node-monitor-grace-period=8760h",  # Nodes need no heartbeats, so an idle cluster is silent
    ]
    small = [f"--controllers={','.join(SMALL_CLUSTER_CONTROLLERS)}"]
    return [*_client(kubeconfig, setup), *(full if setup.full else small), *setup.controller_manager]


def scheduler(kubeconfig: Path, setup: ClusterSetup) -> list[str]:
    return _client(kubeconfig, setup)


def _feature_gates(setup: ClusterSetup) -> list[str]:
    return [f"--feature-gates={each}" for each in setup.feature_gates]


def _client(kubeconfig: Path, setup: ClusterSetup) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
        *_feature_gates(setup),
    ]
