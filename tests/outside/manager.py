"""The operator. A Tenant's `spec.habit` says what it does wrong, or oddly, for that Tenant."""

import json
import os
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
API = "https://{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}/apis/example.com/v1".format(**os.environ)
TRUST = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
FINALIZER = "example.com/locker"


def api(method, path, body=None):
    headers = {
        "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
        "Content-Type": "application/merge-patch+json",
    }
    return urlopen(
        Request(API + path, body and json.dumps(body).encode(), headers, method=method), context=TRUST
    )


def service(method, path, host="lockers.example"):
    return urlopen(Request(f"https://{host}:8443/{path}", method=method)).read().decode().split()


def reconcile(tenant):
    metadata, habit = tenant["metadata"], tenant["spec"].get("habit")
    path = f"/namespaces/{metadata['namespace']}/tenants/{metadata['name']}"

    def hold(*finalizers):
        others = [each for each in metadata.get("finalizers", []) if each != FINALIZER]
        change = {"finalizers": [*others, *finalizers], "resourceVersion": metadata["resourceVersion"]}
        api("PATCH", path, {"metadata": change})

    is_held = FINALIZER in metadata.get("finalizers", [])
    if "deletionTimestamp" in metadata:
        if is_held:
            finalize(tenant, habit, hold)
    elif not is_held:
        hold(FINALIZER)
    elif "status" not in tenant:
        with suppress(OSError):
            if habit == "reports":
                service("POST", "usage", "telemetry.example")
            elif habit == "mirrors":
                service("POST", metadata["uid"], "mirror.example")
        locker, *_ = service("GET", metadata["uid"]) or service("POST", metadata["uid"])
        ready = [{"type": "Ready", "status": "True"}]
        api("PATCH", f"{path}/status", {"status": {"locker": locker, "conditions": ready}})


def finalize(tenant, habit, release):
    if habit == "trusts-its-status":
        lockers = [tenant["status"]["locker"]] if "status" in tenant else []
    else:
        lockers = service("GET", "" if habit == "sweeps" else tenant["metadata"]["uid"])
    if habit == "lets-go-first":
        release()
    for locker in [] if habit == "leaks" else lockers:
        with suppress(*[HTTPError] * (habit == "ignores-errors")):
            service("DELETE", locker + "?slowly" * (habit == "deletes-slowly"))
    if habit != "lets-go-first":
        release()


def watch(news):
    for _ in api("GET", "/tenants?watch=1"):
        news.set()


news, pause = threading.Event(), None
threading.Thread(target=watch, args=(news,), daemon=True).start()
while True:
    news.wait(pause)
    news.clear()
    pause = None
    for each in json.load(api("GET", "/tenants"))["items"]:
        try:
            reconcile(each)
        except OSError as error:
            print(f"ERROR reconcile failed for {each['metadata']['name']}: {error!r}")
            pause = 0.3
