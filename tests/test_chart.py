"""`--chart`, with the real Helm."""

import re
import shutil
from pathlib import Path

import pytest

from lastrites.deploy import chart
from lastrites.deploy.chart import Capabilities, Chart
from lastrites.errors import BadInput
from lastrites.host.commands import ask
from tests.command import lastrites
from tests.shipped import MANAGER, SHIPPED
from tests.test_check import INSTALL
from tests.test_description import built, given

CRD, _, REST = INSTALL.partition("\n---\n")
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  labels: {app: first, app: last}
data:
  size: {{ required "a size is needed" .Values.size | quote }}
  shape: {{ .Values.shape }}
  upgrade: {{ .Release.IsUpgrade | quote }}
"""
HOOK = """
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: %(name)s
  annotations: {helm.sh/hook: %(event)s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: lamp, namespace: lamp-system}]
"""
USUAL = ("--chart=chart", "--sample=sample.yaml")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = Path(shutil.copytree(SHIPPED, tmp_path / "project"))
    for name, text in {
        "Chart.yaml": "apiVersion: v2\nname: lights\nversion: 1.0.0\n",
        "values.yaml": "size: 1\nshape: round\n",
        "crds/lamps.yaml": CRD,
        "templates/operator.yaml": REST,
        "templates/settings.yaml": SETTINGS,
        "templates/hooks.yaml": "".join(HOOK % {"name": it, "event": it} for it in ("pre-delete", "test")),
    }.items():
        (folder / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "chart" / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder


def build_of(*args):
    return built(given(*args, "--run=sh").declaration.subject())


def named(manifests, name):
    return next(each for each in manifests if each["metadata"]["name"] == name)


def test_a_chart_gets_its_values_and_namespace_and_its_hooks_are_kept_apart(folder):
    (folder / "mine.yaml").write_text("size: 2\nshape: flat\n")
    build = build_of(*USUAL, "--values=mine.yaml", "--set=size=3", "--namespace=hall")
    settings = named(build.manifests, "lights-settings")
    assert settings["data"] == {"size": "3", "shape": "flat", "upgrade": "false"}
    assert settings["metadata"] == {"name": "lights-settings", "namespace": "hall", "labels": {"app": "last"}}
    assert settings.origin == "lights/templates/settings.yaml"
    assert [each["metadata"]["name"] for each in build.hooks] == ["pre-delete"]
    assert not {"pre-delete", "test"} & {each["metadata"]["name"] for each in build.manifests}
    assert (
        named(build.manifests, "lamps.shipped.example")["metadata"]["annotations"]["helm.sh/resource-policy"]
        == "keep"
    )


def test_the_release_before_can_be_a_packaged_chart(folder):
    ask(chart.program(), "package", "chart", "--destination=old")
    (folder / "chart" / "values.yaml").write_text("size: 9\nshape: round\n")
    (folder / "old" / "it.toml").write_text('chart = "lights-1.0.0.tgz"')
    build = build_of(*USUAL, "--upgrade-from=old/it.toml")
    assert [named(it.manifests, "lights-settings")["data"]["size"] for it in (build, build.previous)] == [
        "9",
        "1",
    ]


def test_only_the_real_cluster_can_be_too_old_for_it(folder):
    with (folder / "chart" / "Chart.yaml").open("a") as file:
        file.write('kubeVersion: ">=1.90.0-0"\n')
    lights = Chart(given(*USUAL).declaration.description, folder)
    assert lights.preview().manifests
    with pytest.raises(BadInput, match="Choose a version with --kubernetes"):
        lights.render(Capabilities("v1.34.3"))


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (
            ["--set=size=null,password=hunter2"],
            "settings.yaml:8:11): a size is needed\nGive what it lacks with",
        ),
        (["--set=shape=a: b"], "lights/templates/settings.yaml"),
        (["--values=none.yaml"], "--values none.yaml: there is no such file"),
        (["--chart=./none"], "--chart ./none: there is no such file or folder"),
        (["--chart=."], "has no Chart.yaml"),
    ],
)
def test_a_chart_that_does_not_render_gets_the_cause_and_the_remedy(folder, args, complaint):
    with pytest.raises(BadInput, match=re.escape(complaint)) as refusal:
        build_of(*USUAL, *args)
    assert "hunter2" not in str(refusal.value)


def test_values_need_a_chart(folder):
    with pytest.raises(BadInput, match="--set is for a chart"):
        build_of("--manifests=install.yaml", "--sample=sample.yaml", "--set=a=b")


@pytest.mark.sandboxed
def test_it_is_rendered_for_the_cluster_and_a_hook_hides_no_missing_permission(folder):
    """Only the real cluster has a Lease's kind, and the operator cannot start without its Lease."""
    lease = next(line for line in REST.splitlines() if "[leases]" in line)
    guarded = (
        f'{{{{ if .Capabilities.APIVersions.Has "coordination.k8s.io/v1/Lease" }}}}\n{lease}\n{{{{ end }}}}'
    )
    operator = REST.replace(lease, guarded).replace("[create, delete]", "[create]")
    (folder / "chart" / "templates" / "operator.yaml").write_text(operator)
    ran = lastrites(folder, "check", *USUAL, "--run", MANAGER, "--timeout-seconds=5", "-k", "deleted_cleanly")
    assert ran.verdicts == {"deleted_cleanly": "fail"}
    assert 'cannot delete resource "priorityclasses"' in ran.output
