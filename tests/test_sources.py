"""Folders, kustomizations and exports, as manifests and as samples."""

import json

import pytest
import yaml

from lastrites.deploy.samples import read_samples
from lastrites.deploy.sources import in_namespace, read_install
from lastrites.errors import BadInput

EXPORTED = {"uid": "1", "resourceVersion": "2"}


def thing(kind, name, metadata=None, **rest):
    version = {"Job": "batch/v1", "Lamp": "lamps.example/v1", "Shade": "lamps.example/v1"}.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **rest}


def save(folder, files):
    for name, objects in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(objects if isinstance(objects, list) else [objects]))
    return folder


def names(objects):
    return [each["metadata"]["name"] for each in objects]


def samples(*paths, kinds=()):
    return {name: each.sample() for name, each in read_samples(paths, kinds).items()}


def test_a_folder_is_read_whole_and_what_is_left_out_is_named(tmp_path, capsys):
    files = ["A.YAML", "chart/templates/b.yml", "kustomize-controller.yaml", ".git/c.yaml", "overlay/d.yaml"]
    save(tmp_path, {name: thing("ConfigMap", name) for name in files} | {"overlay/kustomization.yaml": {}})
    assert names(read_install(tmp_path)) == files[:3]
    assert f"left out {tmp_path / 'overlay'}" in capsys.readouterr().err


def test_a_chart_among_the_manifests_says_what_to_do(tmp_path):
    with pytest.raises(BadInput, match="is a Helm chart: give it with --chart"):
        read_install(save(tmp_path, {"Chart.yaml": {"name": "lamp"}}))


def test_a_namespace_is_given_only_where_it_is_left_open():
    crd = thing("CustomResourceDefinition", "c", spec={"scope": "Cluster", "names": {"kind": "Lamp"}})
    objects = [thing("Secret", "a"), thing("Secret", "b", {"namespace": "own"}), crd, thing("Lamp", "d")]
    found = [each["metadata"].get("namespace") for each in in_namespace(objects, "given")]
    assert found == ["given", "own", None, None]


def test_the_samples_are_what_their_kustomization_makes_of_them(tmp_path):
    kustomization = {
        "resources": ["lamp.yaml", "shade.yaml"],
        "secretGenerator": [{"name": "key", "literals": ["a=b"], "options": {"disableNameSuffixHash": True}}],
        "patches": [{"path": "patch.yaml"}],
    }
    files = {
        "kustomization.yaml": kustomization,
        "lamp.yaml": [thing("Lamp", "lamp"), thing("ConfigMap", "last")],
        "shade.yaml": thing("Shade", "shade"),
        "patch.yaml": thing("Shade", "shade", spec={"colour": "red"}),
        "unlisted.yaml": thing("Lamp", "unlisted"),
    }
    found = samples(save(tmp_path / "config" / "samples", files))
    assert {name: names(its) for name, its in found.items()} == {
        "lamp": ["key", "lamp", "last"],
        "shade": ["key", "shade"],
    }
    assert found["shade"][-1] == files["patch.yaml"]
    assert found["shade"][-1].origin == str(tmp_path / "config" / "samples" / "shade.yaml")


def test_a_kustomized_sample_gets_the_files_that_it_names(tmp_path):
    files = {
        "kustomization.yaml": {"resources": ["lamp.yaml", "shade.yaml"]},
        "lamp.yaml": thing("Lamp", "lamp"),
        "shade.yaml": thing("Shade", "shade", spec={"over": {"name": "lamp"}}),
    }
    assert list(map(names, samples(save(tmp_path, files)).values())) == [["lamp"], ["lamp", "shade"]]
    assert list(map(names, samples(tmp_path, kinds=["Lamp"]).values())) == [["lamp"]]


def test_each_file_and_each_kind_is_a_sample_of_its_own(tmp_path):
    both = [thing("Shade", "shade"), thing("Lamp", "lamp")]
    save(tmp_path, {"a/it.yaml": both, "b/it.yaml": thing("Lamp", "other")})
    assert list(samples(tmp_path / "a/it.yaml", tmp_path / "b/it.yaml")) == ["it", "it.2"]
    by_kind = samples(tmp_path / "a/it.yaml", kinds=["shade", "Lamp"])
    assert {name: names(its)[-1] for name, its in by_kind.items()} == {"it-shade": "shade", "it-lamp": "lamp"}


def test_only_the_other_objects_keep_their_status(tmp_path):
    objects = [thing(kind, "it", status={"ready": True}) for kind in ("Shade", "Lamp")]
    shade, lamp = samples(save(tmp_path, {"it.yaml": objects}))["it"]
    assert (shade["status"], "status" in lamp) == ({"ready": True}, False)


APPLIED = {
    "kubectl.kubernetes.io/last-applied-configuration": json.dumps({"metadata": {"finalizers": ["a"]}})
}


@pytest.mark.parametrize(
    ("metadata", "kept"),
    [
        ({"creationTimestamp": None}, {"finalizers": ["a", "b"]}),
        (EXPORTED, {}),
        (EXPORTED | {"annotations": APPLIED}, {"finalizers": ["a"]}),
        (EXPORTED | {"annotations": {"kopf.zalando.org/last-handled-configuration": "{}"}}, {}),
    ],
    ids=["written", "exported", "applied", "handled"],
)
def test_a_sample_has_only_the_finalizers_that_its_author_wrote(tmp_path, metadata, kept):
    save(tmp_path, {"it.yaml": thing("Lamp", "it", {"finalizers": ["a", "b"], **metadata})})
    assert samples(tmp_path)["it"] == [thing("Lamp", "it", kept)]


@pytest.mark.parametrize(
    ("kind", "spec", "kept"),
    [
        (
            "Service",
            {"clusterIP": "10.1.2.3", "clusterIPs": ["10.1.2.3"], "ports": [{"port": 80, "nodePort": 30001}]},
            {"ports": [{"port": 80}]},
        ),
        ("Service", {"clusterIP": "None"}, {"clusterIP": "None"}),
        ("PersistentVolumeClaim", {"volumeName": "pvc-1", "volumeMode": "Block"}, {"volumeMode": "Block"}),
        (
            "Job",
            {"selector": {}, "template": {"metadata": {"labels": {"controller-uid": "1", "app": "a"}}}},
            {"template": {"metadata": {"labels": {"app": "a"}}}},
        ),
    ],
)
def test_an_export_loses_what_its_cluster_chose(tmp_path, kind, spec, kept):
    save(tmp_path, {"it.yaml": thing(kind, "it", EXPORTED, spec=spec)})
    assert read_install(tmp_path) == [thing(kind, "it", spec=kept)]
