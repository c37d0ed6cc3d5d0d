"""matrix.toml as people type and save it."""

import pytest

from lastrites import bundle
from lastrites.errors import BadInput
from lastrites.matrix.file import read_axes

SUBJECTS = ("cluster-api", "cloud-provider", "presets")
TEXT = """kubernetes = ["v1.34", "1.30"]
[subjects]
cluster-api = ["1.8.4", "v1.8.4", " v1.14.2"]
[[cells]]
subject = "cloud-provider"
version = "0.33.2"
kubernetes = ["1.32", "1.33"]
flags = "-v=4"
"""


def cells(tmp_path, content):
    (tmp_path / "matrix.toml").write_bytes(content)
    return [str(cell) for cell in read_axes(tmp_path / "matrix.toml", SUBJECTS).cells()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_it_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    assert cells(tmp_path, TEXT.replace("\n", newline).encode(encoding)) == [
        "cluster-api v1.8.4 on Kubernetes 1.34",
        "cluster-api v1.14.2 on Kubernetes 1.34",
        "kubernetes 1.34",
        "kubernetes 1.30",
        "cloud-provider v0.33.2 on Kubernetes 1.32 with -v=4",
        "cloud-provider v0.33.2 on Kubernetes 1.33 with -v=4",
    ]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (
            b'kubernetes = ["1.29", 1.30]',
            'kubernetes, item 2: 1.30 is a number to TOML, not a version: write "1.30"',
        ),
        (b'kubernets = "1.30"', "there is no key 'kubernets'. Did you mean kubernetes?"),
        (b"[subjects]\ncluster-api = [1.8.4]", "line 2"),
        (b'[subjects]\ncluster_api = "1.8.4"', "[subjects]: there is no subject 'cluster_api'. Did you mean"),
        (b'[subjects]\nkubernetes = "1.30"', "belongs at the top of the file"),
        (b'[subjects]\npresets = ["2.26"]', "[subjects]: presets, item 1: '2.26' is not a whole release"),
        (TEXT.encode() + b'[[cells]]\nflag = "x"', "[[cells]] number 2: there is no key 'flag'"),
        (b'[[cells]]\nsubject = "presets"', "[[cells]] number 1: it has no version"),
        (b'[cells]\nsubject = "presets"', "double brackets"),
        (b'slow = "no"', "slow: write true or false"),
        (b"\n# caf\xe9", ":2: this is not UTF-8"),
        (b"", "it names no version"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, content, complaint):
    with pytest.raises(BadInput, match=r"matrix\.toml:") as raised:
        cells(tmp_path, content)
    assert complaint in str(raised.value)


def test_a_path_starts_at_the_file(tmp_path):
    (tmp_path / "fork").mkdir()
    assert cells(tmp_path, b'subjects.cluster-api = "fork@1.9.0"') == [f"cluster-api {tmp_path}/fork@v1.9.0"]


def test_default_matrix_covers_every_bundled_subject():
    bundled = {name.removeprefix("subjects.").replace("_", "-") for name in bundle.subjects()}
    axes = read_axes(bundle.ROOT / "matrix.toml", bundled)
    assert {cell.subject for cell in axes.cells()} == {*bundled, "kubernetes"}
