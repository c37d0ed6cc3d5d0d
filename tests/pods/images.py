"""Images made from tar entries, and a registry on loopback."""

import functools
import gzip
import hashlib
import io
import json
import re
import socket
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

from lastrites import timeouts
from lastrites.deploy.images.image import PLATFORM
from lastrites.host import conda
from lastrites.host.commands import ask
from lastrites.host.ports import free_port
from lastrites.host.process import Process

PROGRAM = Path(__file__).with_name("bell.py")
_OCI = "application/vnd.oci.image"


def layer(entries):
    """Each is a file's bytes, or a link's type and target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)
    return buffer.getvalue()


def _configuration(layers, platform, config):
    system, architecture = platform.split("/")
    files = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(each).hexdigest()}" for each in layers]}
    return json.dumps(
        {"os": system, "architecture": architecture, "config": config, "rootfs": files}
    ).encode()


def oci_folder(folder, layers, platform=PLATFORM, **config):
    (folder / "blobs/sha256").mkdir(parents=True)

    def blob(kind, content):
        digest = hashlib.sha256(content).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(content)
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_OCI}.manifest.v1+json",
        "config": blob("config.v1+json", _configuration(layers, platform, config)),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(each, 1, mtime=0)) for each in layers],
    }
    listed = [blob("manifest.v1+json", json.dumps(manifest).encode())]
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": listed}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


def docker_archive(file, layers, **config):
    named = {f"{number}/layer.tar": each for number, each in enumerate(layers)}
    listing = json.dumps([{"Config": "config.json", "Layers": list(named)}]).encode()
    file.write_bytes(
        layer(named | {"config.json": _configuration(layers, PLATFORM, config), "manifest.json": listing})
    )
    return file


@functools.cache
def python_layer():
    """This Python at /python, with only the modules and libraries that bell.py loads."""
    python = Path(sys.executable).resolve()
    listing = (
        "print(*(getattr(each, '__file__', None) or '' for each in list(sys.modules.values())), sep='\\n')"
    )
    loading = f"exec(open({str(PROGRAM)!r}).read(), {{'__name__': ''}})"
    script = f"import sys, encodings.idna, encodings.ascii; {loading}; {listing}"
    loaded = [python, *map(Path, filter(None, ask(python, "-I", "-S", "-c", script).splitlines()))]
    native = [each for each in loaded if each == python or each.suffix == ".so"]
    linked = subprocess.run(["ldd", *native], capture_output=True, text=True, check=True).stdout
    files = {
        *loaded,
        *map(Path, re.findall(r"(/\S+) \(0x", linked)),
        Path(re.__file__).parent.with_name("os.py"),
    }
    return layer(
        {str(each): each.read_bytes() for each in files} | {"python": (tarfile.SYMTYPE, str(python))}
    )


def bell_image(folder):
    own = {
        "srv/bell/bell.py": PROGRAM.read_bytes(),
        "usr/share/bell/tune": b"from the image",
        "etc/passwd": b"ringer:x:1234:99::/srv/ringer:\n",
        "var/run": (tarfile.SYMTYPE, "/run"),
    }
    config = {"User": "ringer", "WorkingDir": "/srv/bell", "Env": ["PITCH=low", "METAL=bronze"]}
    return oci_folder(
        folder, [python_layer(), layer(own)], Entrypoint=["/python", "bell.py"], Cmd=["ring"], **config
    )


def push(folder, reference):
    ask(conda.install("crane").program("crane"), "push", str(folder), reference)
    return reference


@contextmanager
def registry():
    """Gives its address."""
    port = free_port()
    command = [conda.install("crane").program("crane"), "registry", "serve", f"--address=127.0.0.1:{port}"]
    process = Process("the registry", command)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        process.wait_until(listens, timeouts.CONTROLLER_START, "listen")
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()
