"""A small operator that starts fast, and has the one flaw that its argument names.

It gives each object an owned ConfigMap, and a PriorityClass that nothing ties to the object but a hash.
"""

import base64
import hashlib
import json
import os
import queue
import ssl
import sys
import threading
from pathlib import Path

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import Connection
from lastrites.kube.kinds import CONFIG_MAP, Kind
from lastrites.kube.watch import Watch

MODE = sys.argv[-1]
FINALIZER = "batch.example.com/stand-in"
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)


def connect():
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    return Api(Connection(cluster["server"], tls, lambda: f"Bearer {token}"))


api = connect()
KIND = api.find_kind("batch.example.com/v1", os.environ.get("KIND", "Queue"))


def digest(meta):
    return hashlib.sha256(meta["uid"].encode()).hexdigest()[:12]


def home(meta):
    return meta.get("namespace") or os.environ["HOME_NAMESPACE"]


def config_name(meta):
    return meta["name"] if MODE == "trusts-a-conflict" else f"config-{digest(meta)}"


def create_owned(meta, name):
    owner = {"apiVersion": KIND.api_version, "kind": KIND.name, "name": meta["name"], "uid": meta["uid"]}
    with tolerating(409):
        api.create(CONFIG_MAP.manifest(name, {"namespace": home(meta), "ownerReferences": [owner]}))


def set_finalizers(meta, finalizers):
    change = {"metadata": {"finalizers": finalizers, "resourceVersion": meta["resourceVersion"]}}
    api.patch(KIND, meta["name"], change, meta.get("namespace", ""))


def provide(meta):
    if MODE != "needs-no-finalizer":
        with tolerating(409):
            api.create(PRIORITY_CLASS.manifest(digest(meta), value=1))
    create_owned(meta, config_name(meta))


def clean_up(meta):
    if MODE == "leaks" or (
        MODE == "relies-on-a-dependent" and not api.get(CONFIG_MAP, config_name(meta), home(meta))
    ):
        return
    if MODE == "writes-a-farewell":
        create_owned(meta, f"farewell-{digest(meta)}")
    with tolerating(404):
        api.delete(PRIORITY_CLASS, digest(meta))


def reconcile(change, meta):
    finalizers, terminating = meta.get("finalizers", []), "deletionTimestamp" in meta
    if change == "DELETED":
        if MODE == "cleans-up-on-the-event":
            clean_up(meta)
    elif MODE in ("needs-no-finalizer", "cleans-up-on-the-event"):
        if not terminating:
            provide(meta)
    elif FINALIZER not in finalizers:
        if MODE == "works-before-its-finalizer" and not terminating:
            provide(meta)
        if not terminating or MODE == "adds-its-finalizer-again":
            set_finalizers(meta, [*finalizers, FINALIZER])
    elif not terminating:
        provide(meta)
    elif MODE != "never-lets-go":
        clean_up(meta)
        others = [each for each in finalizers if each != FINALIZER]
        set_finalizers(meta, [] if MODE == "wipes-all-finalizers" else others)


events = queue.Queue()
Watch(api, KIND, lambda change, found: events.put((change, found["metadata"])))
print("watching as", *sys.argv[1:])
while MODE != "does-nothing":
    try:
        reconcile(*events.get())
    except Refused as refusal:
        print(refusal)
threading.Event().wait()
