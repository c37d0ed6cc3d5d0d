"""A workload for `lastrites explore`: an ordinary life cycle, which knows of no bug."""

import pytest

from lastrites import Cluster, Kind, Steps, eventually
from lastrites.environment.simulated.kubelet import KEEP_RUNNING

JOB = Kind("batch/v1", "Job", "jobs")
_POD = {"restartPolicy": "Never", "containers": [{"name": "work", "image": "never-pulled.invalid/work"}]}
_SPEC = {"template": {"metadata": {"annotations": {KEEP_RUNNING: "true"}}, "spec": _POD}}


@pytest.mark.full_cluster
def job(cluster: Cluster, step: Steps) -> None:
    """A Job is deleted while its Pod runs, twice under one name."""
    for created, deleted in (
        ("a Job's Pod runs", "it is deleted"),
        ("it is created again under the same name", "the new one is deleted"),
    ):
        with step(created):
            work = cluster.create(JOB.manifest("work", spec=_SPEC))
            eventually(work.has("status", "ready", value=1))

        with step(deleted):
            work.delete()
            eventually(work.gone)
