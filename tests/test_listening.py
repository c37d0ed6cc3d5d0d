"""On the embedded back end, nothing that a run starts listens beyond loopback."""

import json
import shutil

from tests.command import pytest_in

SCENARIO = """
import json, pathlib, psutil
from lastrites import eventually

def test_sockets(capi):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    found = [
        (process.name(), each.laddr.ip)
        for process in family
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN
    ]
    pathlib.Path("listening.json").write_text(json.dumps(found))
    eventually(capi.canary("sockets"))
"""
CONFTEST = """
from subjects.cluster_api import capi

pytest_plugins = ["lastrites.plugin"]
"""


def test_cluster_apis_webhook_too_and_with_no_sandbox(tmp_path, pytestconfig):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_it.py").write_text(SCENARIO)
    ran = pytest_in(tmp_path, PYTHONPATH=str(pytestconfig.rootpath), LASTRITES_BWRAP=shutil.which("false"))
    assert ran.verdicts == {"sockets": "pass"}
    listening = json.loads((tmp_path / "listening.json").read_text())
    assert {name for name, _ in listening} >= {"manager", "kube-apiserver"}
    assert {address.removeprefix("::ffff:") for _, address in listening} == {"127.0.0.1"}
