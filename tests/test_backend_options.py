"""Options that belong to one back end, given wrongly."""

import pytest

from tests.command import lastrites

EXISTING = "--backend existing --kubeconfig=config"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--kubeconfig=config", "--kubeconfig needs --backend existing, not embedded"),
        ("--backend kind --kubeconfig=config", "kind would write into that file"),
        ("--backend kind --seed-kubeconfig=config", "--seed-kubeconfig needs --backend existing"),
        ("--keep-cluster", "--keep-cluster needs --backend kind"),
        ("--disposable", "--disposable needs --backend existing"),
        ("--backend existing", "needs --kubeconfig FILE"),
        ("--backend existing --kubeconfig=", "there is no file ''"),
        ("--backend existing --kubeconfig=missing", "there is no file 'missing'"),
        (f"{EXISTING} --seed-kubeconfig=missing", "--seed-kubeconfig: there is no file"),
        (f"{EXISTING} -n 2", "cannot run with -n"),
        (f"{EXISTING} --webhook-host=localhost:9443", "with no port"),
        ("--backend kind --cluster-name=../up", "--cluster-name takes"),
        ("--backend kind --kind-bin=./config", "is not executable"),
        ("--backend kind --kind-bin=./missing", "--kind-bin: there is no file"),
    ],
)
def test_wrong_option_is_named(tmp_path, options, complaint):
    (tmp_path / "config").touch()
    ran = lastrites(tmp_path, "run", "--collect-only", *options.split(), KUBECONFIG=str(tmp_path / "config"))
    assert ran.code == 4
    assert complaint in ran.output
    assert "Traceback" not in ran.output
