"""Pulling, reading and unpacking images. The only registry is one on loopback."""

import base64
import json
import shutil
import subprocess
import tarfile
import urllib.request
from contextlib import closing

import pytest
from aiohttp import web

from lastrites.deploy.images import layers, registry
from lastrites.deploy.images.image import Image
from lastrites.deploy.pod.images import swapped
from lastrites.errors import BadInput
from lastrites.host import cache, conda
from lastrites.host.server import Server
from tests.pods.images import docker_archive, layer, oci_folder, push
from tests.pods.images import registry as serving

LINK, HARD_LINK, DEVICE = tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE


@pytest.fixture
def pull(tmp_path, monkeypatch):
    """With an empty cache, and with no credentials of this machine's."""
    crane = conda.install("crane")
    monkeypatch.setattr(conda, "install", lambda name: crane)
    for name in ("HOME", "LASTRITES_CACHE", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.delenv("REGISTRY_AUTH_FILE", raising=False)
    return registry.pull.__wrapped__


def files_of(image, tmp_path):
    root = layers.unpacked(image, tmp_path)
    found = (each for each in root.rglob("*") if not each.is_symlink() and each.is_file())
    return {str(each.relative_to(root)): each.read_text() for each in found}


def test_tag_is_looked_up_and_the_image_is_kept_by_its_digest(pull, tmp_path):
    with serving() as address:
        for version in ("one", "two"):
            name = push(
                oci_folder(tmp_path / version, [layer({"version": version.encode()})]), f"{address}/op:dev"
            )
            assert files_of(pull(name), tmp_path) == {"version": version}
    last = pull(name)
    assert files_of(last, tmp_path) == {"version": "two"}
    assert pull(f"{address}/op@{last.source.name.replace('-', ':')}").id == last.id
    assert len(cache.entries()) == 2


def test_private_image_needs_the_credentials_that_docker_stores(pull, tmp_path):
    login = base64.b64encode(b"someone:made-up").decode()

    async def guarded(request):
        if request.headers.get("Authorization") != f"Basic {login}":
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="test"'})
        with urllib.request.urlopen(f"http://{address}{request.path}") as reply:
            headers = {name: reply.headers[name] for name in ("Content-Type", "Docker-Content-Digest")}
            return web.Response(body=reply.read(), headers={name: it for name, it in headers.items() if it})

    with serving() as address, closing(Server("the guard", guarded)) as guard:
        push(oci_folder(tmp_path / "image", [layer({"a": b"a"})]), f"{address}/op:v1")
        host = guard.url.removeprefix("http://")
        with pytest.raises(BadInput, match=r"is private.*docker login"):
            pull(f"{host}/op:v1")
        (tmp_path / "DOCKER_CONFIG").mkdir()
        (tmp_path / "DOCKER_CONFIG/config.json").write_text(json.dumps({"auths": {host: {"auth": login}}}))
        assert files_of(pull(f"{host}/op:v1"), tmp_path) == {"a": "a"}


def test_image_that_cannot_be_had_gets_its_cause_and_a_remedy(pull, tmp_path):
    with serving() as address:
        push(oci_folder(tmp_path / "image", [layer({})], "linux/s390x"), f"{address}/op:foreign")
        for name, said in {
            f"{address}/op:foreign": "is for linux/s390x. This machine needs one built with --platform",
            f"{address}/op:absent": "the registry has no image .* Push it",
            f"{address}/Op!": "is not an image's name",
        }.items():
            with pytest.raises(BadInput, match=said):
                pull(name)


def test_archives_and_folders_hold_the_same(tmp_path):
    both = [
        layer({"kept": b"old", "gone": b"", "dir/old": b""}),
        layer({"dir/new": b"new", "dir/.wh..wh..opq": b"", ".wh.gone": b""}),
    ]
    folder = oci_folder(tmp_path / "oci", both, User="7")
    packed = tmp_path / shutil.make_archive(tmp_path / "packed", "gztar", folder)
    for source in (folder, packed, docker_archive(tmp_path / "saved.tar", both, User="7")):
        image = Image.read("it", source)
        assert (files_of(image, tmp_path), image.config) == ({"kept": "old", "dir/new": "new"}, {"User": "7"})


@pytest.mark.long
def test_layer_may_be_packed_with_zstd(tmp_path):
    packed = subprocess.check_output([conda.install("zstd").program("zstd")], input=layer({"a": b"a"}))
    assert files_of(Image.read("it", docker_archive(tmp_path / "it.tar", [packed])), tmp_path) == {"a": "a"}


@pytest.mark.parametrize(
    "content", [b"", b"not an archive", layer({"README": b""}), layer({"manifest.json": b"{"})]
)
def test_file_that_is_no_image_is_refused(tmp_path, content):
    (tmp_path / "it").write_bytes(content)
    with pytest.raises(BadInput, match="it is neither an OCI folder nor a whole archive"):
        Image.read("it", tmp_path / "it")


def test_nothing_in_a_layer_leaves_its_root(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "precious").write_text("precious")
    first = {
        "../outside/climbed": b"1",
        "absolute": (LINK, str(outside)),
        "relative": (LINK, "../../outside"),
    }
    first |= {"file": (LINK, str(outside / "precious")), "device": (DEVICE, "")}
    second = {"absolute/through": b"2", "relative/through": b"3", "file": b"4", ".wh...": b""}
    second |= {
        "hard": (HARD_LINK, str(outside / "precious")),
        "absolute/.wh.precious": b"",
        "relative/.wh..wh..opq": b"",
    }
    image = Image.read("it", docker_archive(tmp_path / "it.tar", [layer(first), layer(second)]))
    assert files_of(image, tmp_path) == {f"{outside}/through"[1:]: "2", "outside/through": "3", "file": "4"}
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [("precious", "precious")]


def test_image_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "MOST_FILES", 1)
    image = Image.read("it", docker_archive(tmp_path / "it.tar", [layer({"a": b"", "b": b""})]))
    with pytest.raises(BadInput, match="cannot unpack the image it: it is over the limit"):
        layers.unpacked(image, tmp_path)


@pytest.mark.parametrize("image", ["host:5000/op", "host:5000/op:v1", "host:5000/op:v1@sha256:00"])
def test_old_name_with_no_tag_stands_for_every_tag(image):
    assert (swapped(image, {"host:5000/op": "new"}), swapped(image, {"host:5000/op:v2": "new"})) == (
        "new",
        None,
    )
