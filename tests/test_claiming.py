"""`check`'s workers share its checks by claiming them, and none may be lost or run twice."""

import subprocess
import sys

import pytest

from lastrites import bundle
from lastrites.cli import check
from lastrites.deploy.declaration import Declaration
from lastrites.deploy.description.schema import Description
from lastrites.host import capacity

TESTS = """
import os, pathlib, pytest

@pytest.mark.parametrize("number", range(12))
def test_it(number):
    with pathlib.Path("ran").open("a") as ran:
        print(number, file=ran)
    if number == {deadly}:
        os._exit(1)
"""


@pytest.mark.parametrize(("deadly", "code", "said"), [(None, 0, "12 passed"), (2, 1, "1 failed, 11 passed")])
def test_each_check_runs_once_even_if_a_worker_dies(tmp_path, deadly, code, said):
    (tmp_path / "test_them.py").write_text(TESTS.format(deadly=deadly))
    sharing = ["-n3", "--dist=each", "-plastrites.plugin.claiming"]
    command = [sys.executable, "-m", "pytest", *bundle.rooted_at(tmp_path), *sharing]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert sorted(map(int, (tmp_path / "ran").read_text().split())) == list(range(12))
    assert (done.returncode, said in done.stdout) == (code, True), done.stdout


@pytest.mark.parametrize(
    ("schema", "said", "workers"),
    [("x", {}, "-n4"), ("x" * 2**20, {}, "-n3"), ("x", {"chart": "c"}, "-n3")],
    ids=["small", "large", "unknown"],
)
def test_only_crds_that_are_known_to_be_small_get_a_fourth_worker(
    tmp_path, monkeypatch, schema, said, workers
):
    monkeypatch.setattr(capacity.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(capacity, "_BYTES_OF_A_WORKER", 1)
    read = {tmp_path: [{"kind": "CustomResourceDefinition", "spec": schema}]}
    declaration = Declaration(Description(folder=tmp_path, **said), already_read=read)
    assert check._side_by_side(declaration, [])[0] == workers
