"""Rents a locker at a depot on loopback for each Locker. Its arguments are the port and a flaw:

none      it is correct
careless  it lets the Locker go although the depot did not take the locker back
"""

import sys
import threading
from contextlib import suppress
from urllib.request import Request, urlopen

from lastrites.kube.api import Api, Refused, tolerating
from lastrites.kube.connection import connect
from lastrites.kube.kinds import Kind
from lastrites.kube.kubeconfig import find_context
from lastrites.kube.watch import Watch
from lastrites.kube.work_queue import WorkQueue

LOCKER, FINALIZER = Kind("depot.example/v1", "Locker", "lockers"), "depot.example/return"
port, flaw = sys.argv[1:]
api = Api(connect(find_context()))


def call(method, name):
    try:
        urlopen(Request(f"http://127.0.0.1:{port}/{name}", method=method), timeout=30).close()
    except OSError as error:
        raise Refused(f"{method} {name}", 503, str(error)) from None


def reconcile(key):
    namespace, name = key
    if not (locker := api.get(LOCKER, name, namespace)):
        return
    metadata, change = locker["metadata"], {}
    if "deletionTimestamp" in metadata:
        with suppress(*[Refused] if flaw == "careless" else []):
            call("DELETE", name)
        change = {"metadata": {"finalizers": None}}
    elif not metadata.get("finalizers"):
        change = {"metadata": {"finalizers": [FINALIZER]}}
    elif "status" not in locker:
        call("PUT", name)
        change = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    if change:
        with tolerating(404):
            api.patch(LOCKER, name, change, namespace)


queue = WorkQueue("lockers", reconcile, print)
Watch(api, LOCKER, lambda _, it: queue.add((it["metadata"]["namespace"], it["metadata"]["name"])))
threading.Event().wait()
