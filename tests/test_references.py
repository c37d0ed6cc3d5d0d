"""Which fields are references, to what, and how surely."""

import pytest

from lastrites.facts.references import Referents
from lastrites.kube.kinds import CONFIG_MAP, NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, SECRET, Kind

PLOT, TREE = Kind("farm.example.com/v1", "Plot", "plots"), Kind("farm.example.com/v1", "Tree", "trees")
KINDS = [
    *(CONFIG_MAP, NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, SECRET, PLOT, TREE),
    Kind("rbac.authorization.k8s.io/v1", "Role", "roles"),
    Kind("resource.k8s.io/v1", "ResourceClaim", "resourceclaims"),
    Kind("farm.example.com/v1", "SecretStore", "secretstores"),
    Kind("farm.example.com/v1", "WaterPolicy", "waterpolicies", namespaced=False),
    Kind("charts.example.org/v1", "Plot", "plots"),
    Kind("charts.example.org/v1", "Volume", "volumes"),
]


def named(spec=None, metadata=None, version=TREE.api_version, described=None):
    found = {"apiVersion": version, "metadata": {"namespace": "here"} | (metadata or {}), "spec": spec}
    schema = {"properties": {"spec": {"properties": described or {}}}}
    return [
        f"{each.kind.name}{'(other)' * ('org' in each.kind.group)} "
        f"{each.namespace}/{each.name} {each.certainty}"
        for each in Referents(KINDS).named_by(found, schema)
    ]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"plot": "a"}, "Plot here/a likely"),
        ({"plots": ["a"]}, "Plot here/a likely"),
        ({"plot": "there/a"}, "Plot there/a likely"),
        ({"plotName": "a", "plotNamespace": "there"}, "Plot there/a observed"),
        ({"plotName": "a", "namespace": "there"}, "Plot here/a observed"),
        ({"homePlotRef": {"name": "a", "namespace": "there"}}, "Plot there/a observed"),
        ({"plots": [{"name": "a", "acres": 3}]}, "Plot here/a likely"),
        ({"site": {"kind": "Plot", "name": "a"}}, "Plot here/a observed"),
        ({"site": "Plot/a"}, "Plot here/a observed"),
        (
            {"site": {"kind": "Plot", "apiGroup": "charts.example.org", "name": "a"}},
            "Plot(other) here/a observed",
        ),
        ({"plotRef": {"kind": "Tree", "name": "a"}}, "Tree here/a observed"),
        ({"policy": "a"}, "WaterPolicy /a likely"),
        ({"secretStoreRef": {"name": "a"}}, "SecretStore here/a observed"),
        ({"password": {"secretKeyRef": {"name": "a", "key": "b"}}}, "Secret here/a observed"),
        ({"source": {"persistentVolumeClaimName": "a"}}, "PersistentVolumeClaim here/a observed"),
        ({"persistentVolumeClaim": {"claimName": "a"}}, "PersistentVolumeClaim here/a observed"),
        ({"pvcName": "a"}, "PersistentVolumeClaim here/a observed"),
        ({"token": {"name": "a", "key": "b"}}, "Secret here/a likely"),
        ({"role": "a"}, "Role here/a guess"),
        ({"volume": "a"}, "Volume(other) here/a guess"),
    ],
)
def test_a_field_names_an_object(spec, expected):
    assert named(spec) == [expected]


@pytest.mark.parametrize(
    "spec",
    [
        {"direction": "a", "name": "a", "plotter": "a", "plotSize": "a"},
        {"plot": {"facing": "a"}},
        {"plot": "https://example.com/a"},
        {"plotRef": {"kind": "Field", "name": "a"}},
        {"plotRef": {"kind": "Plot", "apiVersion": "elsewhere.io/v1", "name": "a"}},
        {"restartPolicy": "a"},
        {"history": [{"plot": "a"}]},
        {"plot": 7, "plotRef": None, "plots": [[], {}], "site": {"kind": 7, "name": "a"}},
    ],
)
def test_the_same_word_in_an_unrelated_field_names_nothing(spec):
    assert named(spec) == []


def test_a_label_or_an_annotation_counts_by_its_domain():
    assert named(metadata={"labels": {"example.com/plot-name": "a"}}, version="v1") == ["Plot here/a likely"]
    assert named(metadata={"annotations": {"example.com/trees": "a, b/c"}}) == [
        "Tree here/a likely",
        "Tree b/c likely",
    ]
    assert named(metadata={"labels": {"tree": "a", "app.kubernetes.io/name": "a"}}) == ["Tree here/a guess"]


def test_a_built_in_kind_names_only_built_in_kinds_and_defines_its_own_volumes():
    volume = {"name": "b", "persistentVolumeClaim": {"claimName": "a"}}
    assert named({"volumes": [volume], "nodeName": "c", "tree": "d"}, version="v1") == [
        "PersistentVolumeClaim here/a observed",
        "Node /c observed",
    ]


@pytest.mark.parametrize(
    ("field", "schema", "expected"),
    [
        ("site", {"description": "The name of the\nPlot that it stands on."}, ["Plot here/a likely"]),
        ("plot", {"description": "Refers to a Plot."}, ["Plot here/a observed"]),
        ("plot", {"description": "The name of a ConfigMap with the drawing."}, ["ConfigMap here/a likely"]),
        ("plot", {"description": "What happens in the story."}, ["Plot here/a guess"]),
        ("plot", {"enum": ["a", "b"]}, []),
        ("entry", {"description": "The name of the Secret key."}, []),
    ],
)
def test_the_schema_has_the_last_word(field, schema, expected):
    assert named({field: "a"}, described={field: schema}) == expected


def test_who_refers_to_an_object_goes_by_its_kind_namespace_and_uid():
    spec = {"rows": [{"plotRef": {"name": "a", "uid": "1"}}, {"plot": "b"}]}
    found = TREE.manifest("oak", {"namespace": "here"}, spec=spec, data={"plot": "a"})
    (reference,) = Referents(KINDS).named_by(found, names={"a"})
    assert reference.field == "spec.rows[0].plotRef.name"
    assert reference.is_to(PLOT, "here", "a", "1")
    others = [(TREE, "here", "a", "1"), (PLOT, "there", "a", "1"), (PLOT, "here", "a", "2")]
    assert not any(reference.is_to(*each) for each in others)
