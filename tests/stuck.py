"""A cluster in which deletions get stuck, and a user who asks why and pastes the answer."""

import io
import json
import shlex
import subprocess
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import count

from lastrites import timeouts
from lastrites.cli import main
from lastrites.environment.embedded.programs import Programs
from lastrites.host import conda
from lastrites.host.process import Process
from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.kinds import CRD, DEPLOYMENT, EVENT, NAMESPACE, SERVICE_ACCOUNT, Kind, dig

HELD = {"finalizers": ["example.com/keep"]}
NUMBERS = count()


def crd(kind, *short_names, **schema):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, **schema}
    names = {"kind": kind.name, "plural": kind.plural, "shortNames": short_names}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    scope = "Namespaced" if kind.namespaced else "Cluster"
    spec = {"group": kind.group, "scope": scope, "names": names, "versions": [version]}
    return CRD.manifest(f"{kind.plural}.{kind.group}", spec=spec)


def cluster_scoped(api_version, name, plural=None):
    return Kind(api_version, name, plural or f"{name.lower()}s", namespaced=False)


def deployment(name, metadata=None, replicas=1, image="main", **pod):
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "main", "image": image}], **pod},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return DEPLOYMENT.manifest(name, metadata, spec=spec)


def warn(user, about, message, reason="ReconcileFailed", **more):
    involved = owned_by(about)["ownerReferences"][0] | {"namespace": about["metadata"].get("namespace", "")}
    fields = {"involvedObject": involved, "type": "Warning", "reason": reason, "message": message}
    user.create(
        EVENT.manifest(f"event-{next(NUMBERS)}", **fields | more),
        namespace=involved["namespace"] or "default",
    )


def wait(done):
    timeouts.poll(done, 90, lambda: "it has not happened")


@contextmanager
def controller_manager(kubeconfig, controllers):
    flags = [f"--kubeconfig={kubeconfig}", f"--controllers={controllers}", "--leader-elect=false"]
    flags += ["--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000"]
    process = Process("controllers", [Programs.fetch().path("kube-controller-manager"), *flags])
    try:
        yield
    finally:
        process.kill()


@dataclass
class Answer:
    text: str
    json: dict

    @property
    def cause(self):
        return self.json["objects"][self.json["objects"][self.json["targets"][0]]["root_cause"]]

    @property
    def best(self):
        return self.cause["reasons"][0]

    @property
    def verdict(self):
        """The root cause, with the code and the certainty of its first reason."""
        return f"{self.cause['kind']}/{self.cause['name']}", self.best["code"], self.best["certainty"]

    @property
    def root_cause(self):
        return self.text.partition("\nRoot cause: ")[2].partition("\nNext")[0]

    def command(self, words):
        steps = (step for reason in self.cause["reasons"] for step in reason["next_steps"])
        (found,) = {step["command"] for step in steps if words in (step["command"] or "")}
        assert f" {found}\n" in self.text
        return found


class User:
    """Works in a namespace of their own."""

    def __init__(self, plane, namespace, home):
        self.api, self.kubeconfig, self.namespace, self._home = plane.api, plane.kubeconfig, namespace, home
        self._cluster_wide = []
        self.own_namespace = self.api.create(NAMESPACE.manifest(namespace))
        self.create(SERVICE_ACCOUNT.manifest("default"))

    def create(self, manifest, by="kubectl-create", status=None, namespace=None):
        api = Api(self.api.connection, by)
        if self.api.kind_of(manifest).namespaced:
            manifest["metadata"]["namespace"] = namespace or self.namespace
        made = api.create(manifest)
        api.close()
        if namespace or "namespace" not in made["metadata"]:
            self._cluster_wide.append(made)
        return self.patch(made, {"status": status}, "status") if status else made

    def patch(self, found, change, subresource=""):
        kind, name, namespace = self._place(found)
        return self.api.patch(kind, name, change, namespace, subresource)

    def delete(self, found, **options):
        self.api.delete(*self._place(found), **options)
        return found

    def current(self, found):
        return self.api.get(*self._place(found))

    def is_refused(self, found, change=None):
        """The API server takes a moment to notice a new webhook, rule or version."""
        try:
            kind, name, namespace = self._place(found)
            self.api.send(
                "PATCH",
                kind.path(namespace, name),
                change or {"metadata": {"annotations": {"try": "it"}}},
                query={"dryRun": "All"},
                headers={"Content-Type": "application/merge-patch+json"},
            )
        except Refused as refusal:
            return refusal.code != 404
        return False

    def await_condition(self, found, type):
        def is_true():
            conditions = dig(self.current(found), "status", "conditions") or []
            return any((each["type"], each["status"]) == (type, "True") for each in conditions)

        wait(is_true)

    def await_gone(self, found):
        wait(lambda: not self.current(found))

    def why(self, args):
        def run(*more):
            with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as out:
                given = [f"--kubeconfig={self.kubeconfig}", "-n", self.namespace, *shlex.split(args)]
                assert main(["why", *given, *more]) == 0
            return out.buffer.getvalue().decode()

        answer = Answer(run(), json.loads(run("-o=json")))
        print(answer.text)  # pytest shows it if the test fails
        return answer

    def paste(self, command):
        folder = conda.install("kubernetes-client").program("kubectl").parent
        subprocess.run(command, shell=True, check=True, env={"PATH": str(folder), "HOME": str(self._home)})

    def tidy(self):
        for found in self._cluster_wide:
            with tolerating(404):
                self.delete(found)

    def _place(self, found):
        return self.api.kind_of(found), found["metadata"]["name"], found["metadata"].get("namespace", "")


def owned_by(owner, **more):
    reference = {name: owner[name] for name in ("apiVersion", "kind")}
    return {
        "ownerReferences": [reference | {name: owner["metadata"][name] for name in ("name", "uid")} | more]
    }
