"""What runs in a kind node, as processes on loopback. The working folder is the cluster's."""

import base64
import os
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import psutil
import trustme
import yaml

from lastrites.environment.embedded.programs import Programs
from lastrites.host.ports import on_free_port
from lastrites.host.process import Process
from lastrites.kube.api import Api, Refused, Unreachable
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import NODE, Kind
from lastrites.kube.leases import LEASE, micro_time
from lastrites.proxy import egress

TOKEN = "stand-in-administrator"  # kubeadm makes none, but other people's clusters have them

_BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
_DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
_ADMINS = "kubeadm:cluster-admins"


class ControlPlane:
    def __init__(self, version, extra_flags, stopping):
        self._programs, self._stopping = Programs.fetch(version), stopping
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path("ca.crt")
        serving = self._ca.issue_cert("127.0.0.1")
        serving.cert_chain_pems[0].write_to_path("tls.crt")
        serving.private_key_pem.write_to_path("tls.key")
        Path("tokens.csv").write_text(f"{TOKEN},someone,someone,{_ADMINS}\n")
        self._start_etcd()
        stopping.enter_context(closing(egress.Egress(Path.cwd())))
        self.api = on_free_port(self._start_api_server)
        self._start_controllers(extra_flags)
        group = "rbac.authorization.k8s.io"
        self.api.create(
            _BINDING.manifest(
                _ADMINS,
                roleRef={"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
                subjects=[{"apiGroup": group, "kind": "Group", "name": _ADMINS}],
            )
        )
        self._kubeconfig("admin.conf", "kubernetes-admin", _ADMINS)

    def _start_etcd(self):
        sockets = {"client": "unix://clients:0", "peer": "unix://peers:0"}
        self._run(
            "etcd",
            *(f"--listen-{name}-urls={url}" for name, url in sockets.items()),
            f"--advertise-client-urls={sockets['client']}",
            f"--initial-advertise-peer-urls={sockets['peer']}",
            f"--initial-cluster=default={sockets['peer']}",
            "--unsafe-no-fsync",
        )

    def _start_api_server(self, port):
        self._server = f"https://127.0.0.1:{port}"
        process = self._run(
            "kube-apiserver",
            f"--secure-port={port}",
            egress.FLAG,
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # it refuses a loopback address
            "--etcd-servers=unix://clients:0",
            "--authorization-mode=Node,RBAC",
            "--feature-gates=WatchList=false",  # with this etcd, a watch that names no version would fail
            "--enable-admission-plugins=NodeRestriction",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            "--service-account-key-file=tls.key",
            "--service-account-signing-key-file=tls.key",
            "--service-cluster-ip-range=10.96.0.0/16",
        )
        kubeconfig = self._kubeconfig("super-admin.conf", "kubernetes-super-admin", "system:masters")
        api = Api(load_kubeconfig(kubeconfig, scratch=Path.cwd()), "kubeadm")

        def ready():
            try:
                return api.send("GET", "/readyz")
            except (Refused, Unreachable):
                time.sleep(0.1)

        process.wait_until(ready, 180, "become ready")
        return api

    def _start_controllers(self, extra_flags):
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self._kubeconfig('controller-manager.conf', 'system:kube-controller-manager')}",
            "--secure-port=0",
            "--controllers=*,bootstrapsigner,tokencleaner",
            "--use-service-account-credentials=true",
            "--service-account-private-key-file=tls.key",
            "--root-ca-file=ca.crt",
            "--allocate-node-cidrs=true",
            "--cluster-cidr=10.244.0.0/16",
            "--flex-volume-plugin-dir=volume-plugins",
            *extra_flags("controllerManager"),
        )
        kubeconfig = self._kubeconfig("scheduler.conf", "system:kube-scheduler")
        self._run(
            "kube-scheduler", f"--kubeconfig={kubeconfig}", "--secure-port=0", *extra_flags("scheduler")
        )

    def _kubeconfig(self, file, user, group=None):
        leaf = self._ca.issue_cert("client.invalid", common_name=user, organization_name=group)

        def data(pem):
            return base64.b64encode(pem.bytes()).decode()

        cluster = {"server": self._server, "certificate-authority-data": data(self._ca.cert_pem)}
        keys = {
            "client-certificate-data": data(leaf.cert_chain_pems[0]),
            "client-key-data": data(leaf.private_key_pem),
        }
        name = f"kind-{Path.cwd().name}"
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": keys}],
        }
        Path(file).write_text(yaml.safe_dump(content))
        return file

    def _run(self, name, *flags):
        process = Process(name, [self._programs.path(name), *flags])
        self._stopping.callback(process.kill)
        return process


def configured_flags(config_file, component):
    """What kind's configuration asks of kubeadm."""
    if not config_file:
        return ["--leader-elect=false"]  # someone else's cluster: on a busy machine it would lose its own
    config = yaml.safe_load(Path(config_file).read_text())
    patches = map(yaml.safe_load, config.get("kubeadmConfigPatches", []))
    return [f"--{flag}={value}" for patch in patches for flag, value in patch[component]["extraArgs"].items()]


def join(api, name):
    """A Node that is real as far as the API can tell, and DaemonSets that tolerate every taint."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now}
    room = {"cpu": "2", "memory": "4Gi", "pods": "110"}
    linux = {"kubernetes.io/os": "linux"}
    api.create(
        NODE.manifest(
            name,
            {"labels": {**linux, "node-role.kubernetes.io/control-plane": ""}},
            spec={"providerID": f"kind://docker/{Path.cwd().name}/{name}"},
            status={"conditions": [ready], "capacity": room, "allocatable": room},
        )
    )
    api.create(LEASE.manifest(name, {"namespace": "kube-node-lease"}, spec={"renewTime": micro_time()}))
    for daemon, selector in (("kube-proxy", linux), ("everywhere", {})):
        pod = {
            "nodeSelector": selector,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": daemon, "image": "never-pulled.invalid/daemon"}],
        }
        template = {"metadata": {"labels": {"app": daemon}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": daemon}}, "template": template}
        api.create(_DAEMON_SET.manifest(daemon, {"namespace": "kube-system"}, spec=spec))


def main(owner, version, config_file):
    running, name = Path("running").absolute(), f"{Path.cwd().name}-control-plane"
    with ExitStack() as stopping:
        Path("pid").write_text(str(os.getpid()))
        stopping.callback(Path("pid").absolute().unlink, missing_ok=True)
        running.touch()
        api = ControlPlane(version, partial(configured_flags, config_file), stopping).api
        join(api, name)
        print("ready", flush=True)
        renewed = time.monotonic()
        while running.exists() and psutil.pid_exists(int(owner)):
            time.sleep(0.1)
            if time.monotonic() - renewed > 10:
                api.patch(LEASE, name, {"spec": {"renewTime": micro_time()}}, "kube-node-lease")
                renewed = time.monotonic()


if __name__ == "__main__":
    main(*sys.argv[1:])
