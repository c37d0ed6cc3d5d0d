"""A small operator that starts fast, and has the one flaw that its argument names.

It gives each object an owned ConfigMap, and a PriorityClass that nothing ties to the object but a hash.
One whose spec has a `className` gets a class of that name instead.
"""

import hashlib
import os
import queue
import sys
import threading
import time
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP, SECRET, Kind
from lastrites.kube.watch import Watch

MODE = sys.argv[-1]
FINALIZER = "batch.example.com/stand-in"
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)


api = Api(load_kubeconfig(os.environ["KUBECONFIG"]))
if os.environ.get("HTTPS_PROXY"):  # the usual clients would go through it
    assert proxy_bypass_environment(urlsplit(api.connection.server).netloc)
KIND = api.find_kind("batch.example.com/v1", os.environ.get("KIND", "Queue"))


def digest(meta):
    return hashlib.sha256(meta["uid"].encode()).hexdigest()[:12]


def home(meta):
    return meta.get("namespace") or os.environ["HOME_NAMESPACE"]


def config_name(meta):
    return meta["name"] if MODE == "trusts-a-conflict" else f"config-{digest(meta)}"


def class_name(found):
    return found["spec"].get("className") or digest(found["metadata"])


def owned_by(meta):
    owner = {"apiVersion": KIND.api_version, "kind": KIND.name, "name": meta["name"], "uid": meta["uid"]}
    return {"ownerReferences": [owner]}


def create_owned(meta, name):
    with tolerating(409):
        api.create(CONFIG_MAP.manifest(name, {"namespace": home(meta), **owned_by(meta)}))


def set_finalizers(meta, finalizers):
    change = {"metadata": {"finalizers": finalizers, "resourceVersion": meta["resourceVersion"]}}
    api.patch(KIND, meta["name"], change, meta.get("namespace", ""))


def report(meta, **status):
    with tolerating(404):
        api.patch(KIND, meta["name"], {"status": status}, meta.get("namespace", ""), "status")


def provide(found):
    meta = found["metadata"]
    if MODE == "reports-an-error":
        failed = {"type": "Ready", "status": "False", "reason": "NoBroker", "message": "nobody answers"}
        report(meta, conditions=[failed])
        return
    if MODE == "shares-and-beats" and not api.get(PRIORITY_CLASS, "for-everyone"):
        api.create(PRIORITY_CLASS.manifest("for-everyone", value=0))
    if MODE == "pins-the-secret":
        api.patch(SECRET, "key", {"metadata": {"finalizers": [FINALIZER]}}, home(meta))
    if MODE != "needs-no-finalizer":
        with tolerating(409):
            api.create(
                PRIORITY_CLASS.manifest(class_name(found), {"labels": {"made-by": "stand-in"}}, value=1)
            )
    create_owned(meta, config_name(meta))
    if MODE == "shares-and-beats":
        report(meta, phase="Ready")


def clean_up(found):
    meta = found["metadata"]
    if MODE == "leaks" or (
        MODE == "relies-on-a-dependent" and not api.get(CONFIG_MAP, config_name(meta), home(meta))
    ):
        return
    if MODE == "writes-a-farewell":
        create_owned(meta, f"farewell-{digest(meta)}")
    if MODE == "needs-the-secret":
        api.request("GET", SECRET.path(home(meta), "key"))
    if MODE == "deletes-the-secret":
        api.delete(SECRET, "key", home(meta))
    if MODE == "adopts-orphans":
        api.patch(CONFIG_MAP, config_name(meta), {"metadata": owned_by(meta)}, home(meta))
    if MODE == "deletes-every-class":
        api.send("DELETE", PRIORITY_CLASS.path(), query={"labelSelector": "made-by=stand-in"})
    with tolerating(404, *([500] if MODE == "ignores-a-failure" else [])):
        api.delete(PRIORITY_CLASS, class_name(found))


def finalize(found):
    meta = found["metadata"]
    others = [each for each in meta["finalizers"] if each != FINALIZER]
    if MODE == "never-lets-go" or (MODE == "adopts-orphans" and others):
        return
    if MODE == "lets-go-first":
        set_finalizers(meta, others)
        clean_up(found)
    else:
        clean_up(found)
        set_finalizers(meta, [] if MODE == "wipes-all-finalizers" else others)


def reconcile(change, found):
    meta = found["metadata"]
    finalizers, terminating = meta.get("finalizers", []), "deletionTimestamp" in meta
    if change == "DELETED":
        if MODE == "cleans-up-on-the-event":
            clean_up(found)
    elif MODE in ("needs-no-finalizer", "cleans-up-on-the-event"):
        if not terminating:
            provide(found)
    elif FINALIZER not in finalizers:
        if MODE == "works-before-its-finalizer" and not terminating:
            provide(found)
        if not terminating or MODE == "adds-its-finalizer-again":
            set_finalizers(meta, [*finalizers, FINALIZER])
    elif not terminating:
        provide(found)
    else:
        finalize(found)


def beat():
    while True:
        time.sleep(0.2)
        for each in api.items(KIND):
            report(each["metadata"], seen=time.time())


events = queue.Queue()
Watch(api, KIND, lambda change, found: events.put((change, found)))
print("watching as", *sys.argv[1:])
if MODE == "shares-and-beats":
    threading.Thread(target=beat, daemon=True).start()
while MODE != "does-nothing":
    event = events.get()
    try:
        reconcile(*event)
    except Refused as refusal:
        print(refusal)
        if refusal.code == 500:
            threading.Timer(0.1, events.put, [event]).start()
threading.Event().wait()
