"""A container's command, variables, user and files: from its image, or from this machine."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from lastrites.deploy.images.image import Image
from lastrites.deploy.pod.spec import Pod
from lastrites.deploy.pod.values import expanded
from lastrites.errors import BadInput
from lastrites.host.sandbox import machine
from lastrites.host.sandbox.container import Container
from lastrites.host.sandbox.files import ROOT, Files, resolved
from lastrites.kube.kinds import Json, dig
from lastrites.subject import Program

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Beside a program of this machine's, an image's own system would only get in the way.
_NOT_FROM_AN_IMAGE = {
    Path(parent, name)
    for parent in ("/", "/usr")
    for name in ("bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec", "include", "proc", "sys", "dev")
} | {Path("/etc/ssl"), Path("/etc/alternatives")}


def words(container: Json, field: str, env: Mapping[str, str]) -> list[str]:
    return [expanded(each, env) for each in container.get(field) or []]


def from_image(
    pod: Pod, spec: Json, image: Image, root: Path, own: Mapping[str, str], scratch: Path
) -> Container:
    """`own` are the variables that the manifests give it."""
    command, args = words(spec, "command", own), words(spec, "args", own)
    if not command:
        command, args = image.config.get("Entrypoint") or [], args or image.config.get("Cmd") or []
    if not (command or args):
        raise BadInput(f"the image {image.name} has no entry point, and {pod.title} gives it no command")
    files = Files(scratch, root)
    if not files.has(Path("/tmp")):
        files.add_folder(Path("/tmp"))
    user, group, home = _account(pod, spec, image, files)
    env = {"PATH": _DEFAULT_PATH, "HOME": home}
    env |= {name: value for name, _, value in (each.partition("=") for each in image.config.get("Env") or [])}
    folder = resolved(ROOT / (spec.get("workingDir") or image.config.get("WorkingDir") or "/"), files.locate)
    return Container([*command, *args], env | dict(own), files, folder, (user, group))


def from_machine(
    program: Program,
    command: Sequence[str],
    env: Mapping[str, str],
    credentials: Collection[Path],
    scratch: Path,
) -> Container:
    """Only the user's own words can let code in, and no word of the manifests."""
    project, named = (program.folder or Path.cwd()).resolve(), program.sandbox.paths
    files = machine.view(scratch, project, program.command, env, named=named, credentials=credentials)
    return Container(
        command, {"HOME": str(machine.home()), **env}, files, project, (os.getuid(), os.getgid())
    )


def add_image(files: Files, root: Path, inside: Path = ROOT) -> None:
    """The image's files appear where this machine has none."""
    for source in sorted((root / inside.relative_to(ROOT)).iterdir()):
        path = inside / source.name
        is_folder = not source.is_symlink() and source.is_dir()
        if path in _NOT_FROM_AN_IMAGE or (path == Path("/var/run") and not is_folder):
            continue
        if not files.has(path):
            files.fill_in(path, source)
        elif is_folder and files.is_folder(path) and inside != Path("/usr/share"):
            add_image(files, root, path)


def _account(pod: Pod, spec: Json, image: Image, files: Files) -> tuple[int, int, str]:
    def table(name: str) -> list[list[str]]:
        file = files.locate(resolved(Path("/etc", name), files.locate))
        lines = file.read_text(errors="replace").splitlines() if file and file.is_file() else []
        return [row for row in (each.split(":") for each in lines) if row[2:] and row[2].isdigit()]

    def setting(name: str, default: str) -> str:
        found = (dig(each, "securityContext", name) for each in (spec, pod.spec))
        return next((str(each) for each in found if each is not None), default)

    user, _, group = str(image.config.get("User") or "0").partition(":")
    user, group = setting("runAsUser", user), setting("runAsGroup", group)
    row = next((each for each in table("passwd") if user in (each[0], each[2]) and each[5:]), None)
    user, group = row[2] if row else "0" if user == "root" else user, group or (row[3] if row else "0")
    group = next((each[2] for each in table("group") if each[0] == group), "0" if group == "root" else group)
    if not (user.isdigit() and group.isdigit()):
        raise BadInput(f"the image {image.name} runs as {user}:{group}, whom its /etc/passwd does not know")
    return int(user), int(group), row[5] if row else "/"
