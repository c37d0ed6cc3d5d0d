"""YAML as users write and save it."""

import codecs
import io
import json
import sys

import pytest

from lastrites.errors import BadInput
from lastrites.kube.manifests import LARGEST_FILE_MIB, read_manifests, read_standard_input


def config_map(name, rest=""):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{rest}"


def as_json(name, **rest):
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **rest})


TWO = f"{config_map('a')}---\n{config_map('b')}"
ITEMS = "items:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_manifests(tmp_path / "mine.yaml")

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TWO, id="documents"),
        pytest.param(f"---\n---\n# only a comment\n---\nnull\n--- # next\n{TWO}...\n---\n", id="empty ones"),
        pytest.param(TWO.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(codecs.BOM_UTF8 + TWO.encode(), id="BOM"),
        pytest.param(f"\ufeff{config_map('a')}\ufeff---\n{config_map('b')}", id="joined files with BOMs"),
        pytest.param(TWO.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
        pytest.param(f"apiVersion: v1\nkind: List\n{ITEMS}---\n{config_map('b')}", id="List"),
        pytest.param(f"kind: List\nitems: []\n---\nkind: List\nitems:\n---\n{TWO}", id="empty Lists"),
        pytest.param(
            '{\n\t"apiVersion": "v1", "kind": "ConfigMapList",\n'
            '\t"items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]\n}',
            id="a typed list in JSON",
        ),
        pytest.param(as_json("a") + as_json("b"), id="joined JSON"),
        pytest.param(f"{as_json('a')}\n{as_json('b')}\n".encode("utf-16"), id="JSON lines in UTF-16"),
        pytest.param(f"{as_json('a')}\n---\n{config_map('b')}", id="JSON, then YAML"),
        pytest.param(TWO.replace("name: a\n", "name: a\n  name: a\n"), id="a line twice"),
    ],
)
def test_every_form_gives_the_same_objects(read, content):
    assert read(content) == [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in "ab"
    ]


def test_values_mean_what_they_mean_to_kubernetes(read):
    data = "data: {day: 2024-01-01, sign: =, time: 12:30, 80: http, number: 0x10, half: 0.5, text: 'é'}"
    expected = {"day": "2024-01-01", "sign": "=", "time": "12:30", "80": "http", "number": 16, "half": 0.5}
    assert read(config_map("a", data))[0]["data"] == expected | {"text": "é"}


# Each is what kubectl 1.34 makes of it.
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[1e+06, 1E3, 2.0, 1e-3, 08, .5, 1e400]", [1000000, 1000, 2, 0.001, 8, 0.5, "1e400"]),
        ("[0o644, 0644, 0b101, -0x1f, 1_000, _1, 1.2.3]", [420, 420, 5, -31, 1000, "_1", "1.2.3"]),
        ("[y, N, yes, Off, oN, 'y', ~, nULL]", [True, False, True, False, "oN", "y", None, "nULL"]),
        ("{y: 1, 0x10: 2}", {"true": 1, "16": 2}),
        ("[!!str 12, !!int '12', !!binary aGk=, !!python/name:os.system x]", ["12", 12, "hi", "x"]),
        ("[&a 1, *a, &a 2, *a]", [1, 1, 2, 2]),
        ("[&m {a: 1}, {a: 2, <<: *m}, {<<: [{a: 5}, *m]}]", [{"a": 1}, {"a": 1}, {"a": 5}]),
    ],
)
def test_words_without_quotes_are_read_as_kubectl_reads_them(read, written, meant):
    assert json.dumps(read(config_map("a", f"data: {written}"))[0]["data"]) == json.dumps(meant)


def test_json_may_escape_an_emoji(read):
    assert "\\ud83d" in (text := as_json("a", data={"face": "😀"}))
    assert read(text)[0]["data"] == {"face": "😀"}


@pytest.mark.parametrize(
    ("piped", "complaint"),
    [
        (b"#" * (LARGEST_FILE_MIB * 2**20 + 1), "standard input is larger than the limit of 16 MiB"),
        (b"", "standard input holds no object"),
        (f"{as_json('a')}\n\n{{]".encode(), "standard input:3:2: invalid YAML"),
    ],
    ids=["too much", "nothing", "broken"],
)
def test_standard_input_is_held_to_the_same(monkeypatch, piped, complaint):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    with pytest.raises(BadInput, match=complaint):
        read_standard_input()


def test_aliases_and_merges_work_and_share_nothing(read):
    rest = "one: &one {a: 1}\ntwo: {deep: &two {<<: *one, a: 2}}\nthree: {<<: *two}\nsame: *one"
    (found,) = read(config_map("a", rest))
    assert found["two"]["deep"] == found["three"] == {"a": 2}
    assert found["same"] == found["one"]
    assert found["same"] is not found["one"]


def test_each_object_knows_its_place(read):
    found = read(f"# comment\n{config_map('a')}---\nkind: List\n{ITEMS}")
    assert [each.origin.rpartition("/")[2] for each in found] == ["mine.yaml:2", "mine.yaml:7, item 1"]


LAUGHS = "a0: &a0 [lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (config_map("a", "data:\n\tkey: hunter2"), r"mine.yaml:6:1: invalid YAML: .* a tab"),
        (config_map("a", "data:\xa0a\nb: c"), r"mine.yaml:6:\d: invalid YAML: .* no-break space"),
        (config_map("a", "data: 'hunter2\n\n"), r"mine.yaml:7:1: invalid YAML: .* starts on line 5"),
        (config_map("a", "  name: b"), r"mine.yaml:5:3: invalid YAML: the key 'name' is given twice"),
        (config_map("a", "data: *nothing"), r"mine.yaml:5:7: invalid YAML: found undefined alias"),
        (config_map("a", "data: !!int hunter2"), r"mine.yaml:5:7: invalid YAML: .* tag"),
        (config_map("a", "data: !!bool hunter2"), r"mine.yaml:5:7: invalid YAML: .* tag"),
        (config_map("{{ .Release.Name }}"), r"mine.yaml:4:\d+: invalid YAML: a key must be text.* --chart"),
        (config_map("a", "data: \0"), r"mine.yaml:5: invalid YAML: control characters"),
        (config_map("a", "data: é").encode("latin-1"), r"mine.yaml:5: this is not UTF-8"),
        (config_map("a", "data: .inf"), r"mine.yaml:1: the ConfigMap cannot be sent as JSON"),
        (config_map("123"), r"mine.yaml:1: metadata.name must be text"),
        (f"{TWO}---\n- a list", r"mine.yaml:11: this is not a Kubernetes object"),
        ("kind: ConfigMap", r"mine.yaml:1: the object has no apiVersion"),
        (f"kind: List\n{ITEMS}- apiVersion: v1", r"mine.yaml:1, item 2: the object has no kind"),
        ("apiVersion: v1\nkind: Pod", r"mine.yaml:1: the Pod has no metadata"),
        (LAUGHS, r"mine.yaml:7:\d+: its aliases expand to more than the limit of 1 MiB"),
        (f"a: &a {'x' * 2000}\nb: [{'*a, ' * 600}]", r"mine.yaml:2:\d+: its aliases expand"),
        ("a: &a [*a]", r"mine.yaml:1:8: the alias \*a is part of what it stands for"),
        ("- " * 1_000_000, r"mine.yaml:1:401: it is nested more deeply than the limit of 200"),
        (b"#" * (LARGEST_FILE_MIB * 2**20 + 1), r"mine.yaml is larger than the limit of 16 MiB"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_bad_file_is_refused_with_the_place_and_without_its_values(read, content, complaint):
    with pytest.raises(BadInput, match=complaint) as refusal:
        read(content)
    assert "hunter2" not in str(refusal.value)


def test_a_folder_is_not_a_file(tmp_path):
    with pytest.raises(BadInput, match="Is a directory"):
        read_manifests(tmp_path)
