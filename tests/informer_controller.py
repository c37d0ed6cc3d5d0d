"""A small controller that reconciles from a cache, as one built on an informer does.

It keeps a Secret for each ConfigMap with the label `sample`. Its arguments are a namespace and a flaw:

none            it is correct
by-name         it deletes the Secret of that name, whichever ConfigMap that was made for
late-finalizer  it adds its finalizer only after it has made the Secret
gives-up        it lets a ConfigMap go after two failures to delete its Secret
events-only     it has no finalizer, and cleans up only if it sees the deletion
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CONFIG_MAP, SECRET
from lastrites.kube.work_queue import WorkQueue

FINALIZER = "example.com/secret"

namespace, flaw = sys.argv[1], sys.argv[-1]
api = Api(load_kubeconfig(Path(os.environ["KUBECONFIG"])))
cache, failures = {}, Counter()


def reconcile(name):
    if not (sample := cache.get(name)):
        return
    metadata = sample["metadata"]
    protected = FINALIZER in metadata.get("finalizers", [])
    if "deletionTimestamp" in metadata:
        if protected:
            clean_up(metadata)
            edit(metadata, finalizers=[each for each in metadata["finalizers"] if each != FINALIZER])
    elif not protected and flaw not in ("late-finalizer", "events-only"):
        edit(metadata, finalizers=[*metadata.get("finalizers", []), FINALIZER])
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
        api.create(SECRET.manifest(name, {"namespace": namespace, "labels": labels, "annotations": data}))


def clean_up(metadata):
    secret = api.get(SECRET, metadata["name"], namespace)
    if secret and (flaw == "by-name" or secret["metadata"]["labels"]["for"] == metadata["uid"]):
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
            queue.add(metadata["name"])


queue = WorkQueue("samples", reconcile, print)
while True:
    listed, version = api.snapshot(CONFIG_MAP, namespace, labelSelector="sample", resourceVersion="0")
    cache = {each["metadata"]["name"]: each for each in listed}
    for name in cache:
        queue.add(name)
    follow(version)
