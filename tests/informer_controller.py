"""A small controller that reconciles from a cache, as one built on an informer does.

It keeps a Secret for each ConfigMap with the label `sample`. Its arguments are a namespace and a flaw:

none            it is correct
by-name         it deletes the Secret of that name, whichever ConfigMap that was made for
late-finalizer  it adds its finalizer only after it has made the Secret
gives-up        it lets a ConfigMap go after two failures to delete its Secret
events-only     it has no finalizer, and cleans up only if it sees the deletion
consistent      like by-name, but its list is one that no API server may answer with the past
slow-retry      it is correct, and retries only after ten minutes
records-late    it deletes only the Secret that it has noted in the ConfigMap, which it does after making it
notes-first     it notes on disk that it has made the Secret before it does, and takes that back on an error
racy            like events-only, but by turns its clean-up comes before or after its last create
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP, SECRET
from lastrites.kube.work_queue import WorkQueue

FINALIZER = "example.com/secret"
MEMORY = Path(os.environ["KUBECONFIG"]).with_name("memory")  # it outlasts a restart
MEMORY.mkdir(exist_ok=True)

namespace, flaw = sys.argv[1], sys.argv[-1]
api = Api(load_kubeconfig(Path(os.environ["KUBECONFIG"])))
cache, failures = {}, Counter()


class RetryLater(Exception):
    pass


def reconcile(name):
    if not (sample := cache.get(name)):
        return
    metadata = sample["metadata"]
    protected = FINALIZER in metadata.get("finalizers", [])
    if "deletionTimestamp" in metadata:
        if protected:
            clean_up(metadata)
            edit(metadata, finalizers=[each for each in metadata["finalizers"] if each != FINALIZER])
    elif not protected and flaw not in ("late-finalizer", "events-only", "racy"):
        edit(metadata, finalizers=[*metadata.get("finalizers", []), FINALIZER])
    elif flaw == "racy" and "ready" not in metadata.get("annotations", {}):
        edit(metadata, annotations={"ready": "yes"})
        time.sleep(0.3)
        provide(sample)
    else:
        provide(sample)
        late = [FINALIZER] if flaw == "late-finalizer" and not protected else []
        if "ready" not in metadata.get("annotations", {}):
            edit(metadata, annotations={"ready": "yes"}, finalizers=metadata.get("finalizers", []) + late)


def provide(sample):
    name, data = sample["metadata"]["name"], sample["data"]
    if api.get(SECRET, name, namespace):
        api.patch(SECRET, name, {"metadata": {"annotations": data}}, namespace)
    else:
        labels = {"for": sample["metadata"]["uid"]}
        note = MEMORY / labels["for"]
        if flaw == "notes-first" and note.exists():
            return
        note.touch()
        try:
            api.create(SECRET.manifest(name, {"namespace": namespace, "labels": labels, "annotations": data}))
        except Refused:
            note.unlink()
            if flaw == "slow-retry":
                raise RetryLater from None
            raise


def clean_up(metadata):
    if flaw == "records-late" and "ready" not in metadata.get("annotations", {}):
        return
    secret = api.get(SECRET, metadata["name"], namespace)
    if secret and (
        flaw in ("by-name", "consistent") or secret["metadata"]["labels"]["for"] == metadata["uid"]
    ):
        try:
            api.delete(SECRET, metadata["name"], namespace)
        except Refused:
            failures[metadata["uid"]] += 1
            if flaw != "gives-up" or failures[metadata["uid"]] < 2:
                raise


def edit(metadata, **change):
    with tolerating(404):
        change["resourceVersion"] = metadata["resourceVersion"]
        api.patch(CONFIG_MAP, metadata["name"], {"metadata": change}, namespace)


def is_early():
    """Every second time that the deletion comes while the Secret is still to be made."""
    if api.items(SECRET, namespace):
        return False
    (MEMORY / f"race-{namespace}").touch()
    return len(list(MEMORY.glob("race-*"))) % 2


def follow(version):
    """Until the server says that the watch cannot go on."""
    while True:
        query = {"watch": "true", "labelSelector": "sample", "resourceVersion": version}
        for line in api.send("GET", CONFIG_MAP.path(namespace), query=query, stream=True):
            event = json.loads(line)
            if event["type"] == "ERROR":
                return
            metadata = event["object"]["metadata"]
            version, cache[metadata["name"]] = metadata["resourceVersion"], event["object"]
            if event["type"] == "DELETED":
                del cache[metadata["name"]]
                if flaw == "events-only":
                    clean_up(metadata)
                if flaw == "racy":
                    threading.Timer(0 if is_early() else 0.6, clean_up, [metadata]).start()
            queue.add(metadata["name"])


def reconcile_or_wait(name):
    try:
        reconcile(name)
    except RetryLater:
        threading.Timer(600, queue.add, [name]).start()


queue = WorkQueue("samples", reconcile_or_wait, print)
any_version = {} if flaw == "consistent" else {"resourceVersion": "0"}
has_backed_off = False
while True:
    listed, version = api.snapshot(CONFIG_MAP, namespace, labelSelector="sample", **any_version)
    cache = {each["metadata"]["name"]: each for each in listed}
    for name in cache:
        if has_backed_off:
            threading.Timer(0.04, queue.add, [name]).start()
        else:
            queue.add(name)
    follow(version)
    if flaw == "backs-off":
        time.sleep(0.5)  # longer than the quiet window
        has_backed_off = True
