"""What a program needs of this machine in order to start: a few variables, and the code that runs it."""

import functools
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

# Each names folders of code.
_SEARCH_PATHS = (
    *("LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "CLASSPATH", "JAVA_HOME", "NODE_PATH", "DOTNET_ROOT"),
    *("GOROOT", "GOMODCACHE", "RUSTUP_HOME", "GEM_HOME", "GEM_PATH", "RUBYLIB", "PERL5LIB"),
)
_SETTINGS = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "VIRTUAL_ENV", "CONDA_PREFIX"),
    *("GOPATH", "GOTOOLCHAIN", "PYENV_ROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN"),
)
#: Where package managers keep code in the home folder. Their credentials lie beside these, not within.
IN_HOME = (
    *(".local/lib", ".local/share/uv/python", ".local/share/mise/installs", ".tool-versions", ".rustup"),
    *("go/pkg/mod", ".m2/repository", ".cargo/registry", ".nuget/packages", ".gem/ruby"),
)
_CODE = ("bin", "sbin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")  # of a prefix such as ~/.local
# A prefix that has one of these is a toolchain and nothing else: a JDK, Go, conda, pyenv's like, Homebrew.
_WHOLE = ("lib/modules", "jre", "pkg/tool", "conda-meta", "shims", "Cellar")
_SYSTEM = {Path(each) for each in ("/usr/bin", "/usr/sbin", "/bin", "/sbin")}


def variables(also: Iterable[str] = ()) -> dict[str, str]:
    return {name: os.environ[name] for name in (*_SEARCH_PATHS, *_SETTINGS, *also) if name in os.environ}


def needed_by(programs: Iterable[Path], env: Mapping[str, str]) -> set[Path]:
    """The folders of these programs' interpreters and libraries, and of whatever they may find on PATH."""
    paths = tuple((name, env.get(name, "")) for name in ("PATH", *_SEARCH_PATHS))
    return _needed_by(tuple(programs), paths, Path.home())


@functools.cache
def _needed_by(programs: Sequence[Path], paths: Sequence[tuple[str, str]], home: Path) -> set[Path]:
    env = dict(paths)
    folders = [each for each in _paths(env.get("PATH", "")) if each not in _SYSTEM]
    links = [each for folder in folders for each in _entries(folder) if each.is_symlink()]
    programs = [*programs, *(found for each in programs for found in _interpreter(each, env))]
    near = {step.parent for each in (*programs, *links) for step in _steps(each)}
    prefixes = {each.parent for each in (*folders, *near) if each.name in ("bin", "sbin", "shims")}
    prefixes |= {base for each in prefixes for base in _base_of(each)}
    found = {*folders, *(home / each for each in IN_HOME)}
    found |= {each for name in _SEARCH_PATHS for each in _paths(env.get(name, "").replace("/*", ""))}
    for prefix in prefixes - {Path("/"), Path("/usr")}:
        is_whole = any(os.path.exists(prefix / each) for each in _WHOLE)  # noqa: PTH110
        found |= {prefix / each for each in (*_CODE, *["."] * is_whole)}
    for prefix in {*prefixes, home / ".local"}:
        found.update(_editable_in(prefix))
    return set(filter(os.path.exists, found.union(*map(_steps, programs))))


def _paths(value: str) -> list[Path]:
    return [Path(each) for each in value.split(os.pathsep) if each.startswith("/")]


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _steps(path: Path) -> set[Path]:
    """Itself, and each link's target on the way to its file."""
    steps = set()
    while path not in steps:
        steps.add(path)
        with suppress(OSError):
            path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
    return steps


def _interpreter(script: Path, env: Mapping[str, str]) -> Iterator[Path]:
    with suppress(OSError), script.open("rb") as file:
        if found := re.match(rb"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(\S+)", file.read(256)):
            yield from map(Path, filter(None, [shutil.which(os.fsdecode(found[1]), path=env.get("PATH"))]))


def _base_of(prefix: Path) -> Iterator[Path]:
    """The Python that a virtual environment was made from."""
    with suppress(OSError):
        for found in re.findall(r"(?m)^home\s*=\s*(.+)", (prefix / "pyvenv.cfg").read_text()):
            yield Path(found).parent


def _editable_in(prefix: Path) -> Iterator[Path]:
    """The projects that `pip install -e` has put into a Python."""
    for listing in prefix.glob("lib/python*/*-packages/*.pth"):
        with suppress(OSError, ValueError):
            yield from (Path(each) for each in listing.read_text().splitlines() if each.startswith("/"))
    for record in prefix.glob("lib/python*/*-packages/*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, KeyError):
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"]:
                yield Path(url2pathname(urlsplit(origin["url"]).path))
