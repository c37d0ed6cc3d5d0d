"""Runs through pytest-kind's real code, with a stand-in for the kind binary."""

from contextlib import closing

import pytest

from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import CRD, NAMESPACE, NODE, WEBHOOK_CONFIGURATIONS
from tests import three_reports
from tests.command import lastrites
from tests.stand_in_kind import StandIn
from tests.theirs import labelled

CORE = "suites/core/test_owners.py"


@pytest.fixture
def stand_in(tmp_path_factory):
    with closing(StandIn(tmp_path_factory.mktemp("kind"))) as stand_in:
        yield stand_in


def run(stand_in, folder, *args):
    return lastrites(folder, "run", "--backend", "kind", *args, **stand_in.env)


def created(stand_in):
    return sorted(call[2].removeprefix("--name=") for call in stand_in.calls if call[0] == "create")


@pytest.mark.long
def test_three_reports_get_the_usual_verdicts_and_a_kept_cluster_serves_again(stand_in, tmp_path):
    ran = run(stand_in, tmp_path, *three_reports.SELECTION, "--keep-cluster", "--cluster-name=mine")
    assert ran.verdicts == three_reports.VERDICTS
    assert ran.code == 0
    assert {(row["backend"], row["kubernetes"]) for row in ran.rows.values()} == {("kind", "1.34.3")}
    assert [each.name for each in tmp_path.iterdir()] == ["results"]
    assert stand_in.clusters == ["mine", "mine-seed"]
    assert "delete cluster --name=mine" in ran.output

    # Nothing is left that another version of a subject could trip over.
    api = Api(load_kubeconfig(stand_in.folder / "clusters/mine/admin.conf", scratch=stand_in.folder))
    assert [
        each for kind in (CRD, NAMESPACE, NODE, *WEBHOOK_CONFIGURATIONS) for each in labelled(api, kind)
    ] == []
    assert api.items(CRD) == []

    refused = run(stand_in, tmp_path, CORE, "--cluster-name=mine", "--kubernetes=1.33")
    assert refused.code == 4
    assert "runs 1.34.3" in refused.output
    assert stand_in.clusters == ["mine", "mine-seed"]

    again = run(stand_in, tmp_path, "suites/presets", "-k", "mirrored", "--cluster-name=mine")
    assert again.verdicts == {"preset_is_mirrored_to_every_seed": "pass"}
    assert created(stand_in) == ["mine", "mine-seed"]
    assert stand_in.clusters == []


def test_each_worker_has_a_cluster_of_its_own_and_deletes_it(stand_in, tmp_path):
    ran = run(stand_in, tmp_path, CORE, "-n", "2")
    assert list(ran.verdicts.values()) == ["pass"] * 3
    assert len(set(created(stand_in))) == 2
    assert stand_in.clusters == []
