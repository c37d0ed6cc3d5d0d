"""`lastrites check`, with no arguments, in a project that kubebuilder has just generated."""

import re

import pytest

from benchmarks import kubebuilder
from tests.command import lastrites

pytestmark = [pytest.mark.long, pytest.mark.sandboxed]

HELD = "deleted_while_a_foreign_finalizer_holds_it"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return kubebuilder.generate(tmp_path_factory.mktemp("kubebuilder") / "memcached")


def test_scaffold_has_one_real_bug_and_passes_once_it_is_mended(project):
    ran = lastrites(project, "check", "-k", f"deleted_cleanly or {HELD}")
    assert ran.verdicts == {"deleted_cleanly": "pass", HELD: "fail"}
    assert "using the manifests in config/default" in ran.output
    assert "no new finalizers can be added" in ran.output
    assert "Available" in str(ran.rows["deleted_cleanly"]["sample"])

    source = project / "internal" / "controller" / "memcached_controller.go"
    mended = re.sub(
        r"if (!\w+\.ContainsFinalizer)", r"if memcached.DeletionTimestamp == nil && \1", source.read_text()
    )
    source.write_text(mended)
    ran = lastrites(project, "check")
    assert ran.code == 0
    assert ran.verdicts[HELD] == "pass"
    assert list(ran.verdicts.values()).count("pass") >= 7
