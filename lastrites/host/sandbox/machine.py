"""What a sandboxed program sees of this machine: its programs and the project, and nothing else."""

import os
import pwd
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from lastrites.host import cache, toolchains, workspace
from lastrites.host.sandbox.files import ROOT, Files

_SYSTEM = ("usr", "bin", "sbin", "lib*", "nix/store", "gnu/store")
_SETTINGS = (  # of /etc, which has keys and passwords too
    *("ld.so.*", "ld-musl-*", "alternatives", "os-release", "localtime", "timezone", "fonts"),
    *("protocols", "services", "mime.types", "java*", "python*", "perl", "mono", "dotnet"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
)
_SHARED = ("/", "/etc", "/home", "/mnt", "/opt", "/run", "/srv", "/tmp", "/var", "/var/tmp")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".sh", ".jar", ".dll", ".go")

# Only for what lies within a folder that is shown. Everything else is out of sight in any case.
_CREDENTIALS = (
    *(
        ".kube",
        ".aws",
        ".azure",
        ".docker",
        ".ssh",
        ".gnupg",
        ".config/gcloud",
        ".netrc",
        ".npmrc",
        ".pypirc",
    ),
    *(".condarc", ".git-credentials", ".git/config", ".env", ".envrc", "kubeconfig"),
)
_NAMES_CREDENTIALS = re.compile(
    r"KUBECONFIG|CREDENTIAL|TOKEN|SECRET|PASS|_KEY|AUTH|NETRC|^(AWS|AZURE|CLOUDSDK|DOCKER|HELM)_\w*CONFIG"
)


def home() -> Path:
    """Its private one has the path of the user's, where installed programs expect to find themselves."""
    real = Path.home().resolve()
    return Path("/home/lastrites") if str(real) in _SHARED or not real.is_dir() else real


def is_shared(folder: Path) -> bool:
    """Whether it holds far more than any one project."""
    homes = [str(Path.home()), *(each.pw_dir for each in _account())]
    return folder.resolve() in {Path(each).resolve() for each in (*_SHARED, *homes, tempfile.gettempdir())}


def view(
    scratch: Path,
    project: Path,
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    named: Collection[Path],
    credentials: Collection[Path],
) -> Files:
    """`named` is what the user lets in, and `credentials` are files that the run itself signs in with."""
    files = Files(scratch)
    for each in _matching(ROOT, _SYSTEM):
        files.show(each)
    for each in _matching(Path("/etc"), _SETTINGS):
        files.show(each)
    for each in (Path("/tmp"), Path("/var/tmp"), home()):
        files.add_folder(each)
    given = list(_code_in(command, project))
    folders = [each.parent.resolve() for each in given if each.suffix in _SCRIPTS]
    if not is_shared(project):
        files.show(project, writable=True)
    for each in sorted({*folders, *toolchains.needed_by(given, env)}):
        if not is_shared(each):
            files.show(each)
            folders.append(each)
    for each in (project / ".git", cache.home()):  # what is written there runs later, with no sandbox
        files.protect(each)
    for each in (*credentials, *_credentials({project, Path.home(), *folders})):
        if not project.resolve().is_relative_to(each.resolve()):
            files.hide(each)
    for each in (*given, *_beside_scripts(given), *named):
        files.show(each)
    for each in Path(tempfile.gettempdir()).glob(f"{workspace.PREFIX}*"):
        files.hide(each)
    _add_account(files)
    return files


def names() -> dict[Path, bytes]:
    """The files by which one that has this machine's network finds its hosts."""
    return {
        each: each.read_bytes() for each in map(Path, ("/etc/hosts", "/etc/resolv.conf")) if each.exists()
    }


def _matching(folder: Path, patterns: Sequence[str]) -> Iterator[Path]:
    return (each for pattern in patterns for each in folder.glob(pattern))


def _code_in(command: Sequence[str], project: Path) -> Iterator[Path]:
    """Its program, and the scripts and jars that it names. Any other file may be a secret."""
    yield Path(command[0])
    for name in (each for word in command[1:] for each in word.split(os.pathsep)):
        path = project / name
        found = path.parent.glob("*.jar") if path.name == "*" and os.sep in name else [path]
        yield from (each for each in found if each.suffix in _SCRIPTS and os.path.isfile(each))  # noqa: PTH113


def _beside_scripts(given: Sequence[Path]) -> Iterator[Path]:
    """A script's modules, where its whole folder cannot be shown."""
    for script in given:
        if script.suffix in _SCRIPTS and is_shared(script.parent):
            yield from script.parent.glob(f"[!.]*{script.suffix}")


def _credentials(folders: Collection[Path]) -> Iterator[Path]:
    yield from (folder / name for folder in folders for name in _CREDENTIALS)
    for name, value in os.environ.items():
        if _NAMES_CREDENTIALS.search(name):
            paths = (Path(each) for each in value.split(os.pathsep) if os.path.exists(each))  # noqa: PTH110
            yield from (each for each in paths if not is_shared(each))


def _account() -> list[pwd.struct_passwd]:
    try:
        return [pwd.getpwuid(os.getuid())]
    except KeyError:  # as in a container that runs under any id
        return []


def _add_account(files: Files) -> None:
    name = next((each.pw_name for each in _account()), "lastrites")
    files.add_file(Path("/etc/passwd"), f"{name}:x:{os.getuid()}:{os.getgid()}::{home()}:/bin/sh\n".encode())
    files.add_file(Path("/etc/group"), f"{name}:x:{os.getgid()}:\n".encode())
    files.add_file(Path("/etc/nsswitch.conf"), b"passwd: files\ngroup: files\nhosts: files dns\n")
