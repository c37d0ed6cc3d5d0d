"""The options of a run, for the pytest plugin and every command, and the settings that they amount to."""

import difflib
import math
import shlex
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from lastrites.environment.choose import BACKENDS
from lastrites.errors import BadInput
from lastrites.names import KUBECONFIG_FLAGS
from lastrites.settings import Settings
from lastrites.subject import KUBERNETES, Choice
from lastrites.versions import as_kubernetes


class Option:
    """`keywords` are argparse's. `backends` are those that take it, if not all do."""

    def __init__(self, name: str, help: str, *, backends: tuple[str, ...] = (), **keywords: Any) -> None:
        self.name, self.backends, self.keywords = name, backends, keywords | {"help": help}

    def given(self, options: Namespace) -> Any:
        """None if it was left at its default."""
        value = getattr(options, self.name.removeprefix("--").replace("-", "_"), None)
        return None if value is False or value == self.keywords.get("default") else value

    def as_arguments(self, value: object) -> Callable[[Path], list[str]]:
        """A configuration file's value, as the command line would have it, given that file's folder."""
        action = self.keywords.get("action")
        values = value if isinstance(value, list) and action == "append" else [value]
        if action == "store_true" and not isinstance(value, bool):
            raise ValueError("takes true or false, without quotes")
        if action != "store_true" and any(isinstance(each, bool | list | dict) for each in values):
            raise ValueError(f"takes {self.keywords.get('metavar', 'one word')}")
        if value not in self.keywords.get("choices", [value]):
            raise ValueError(f"takes one of: {', '.join(self.keywords['choices'])}")

        def arguments(folder: Path) -> list[str]:
            if self.keywords.get("metavar") in ("FILE", "DIR"):
                return [f"{self.name}={folder / Path(str(value)).expanduser()}"]
            return [self.name if it is True else f"{self.name}={it}" for it in values if it is not False]

        return arguments


_FLAG: dict[str, Any] = {"action": "store_true"}
_REPEATED: dict[str, Any] = {"action": "append", "default": []}
_EXISTING, _KIND = ("existing",), ("kind",)

# What is tested and where, which means the same to every command that runs scenarios.
RUN_OPTIONS = (
    Option("--backend", "where the cluster comes from", choices=list(BACKENDS), default="embedded"),
    Option(
        "--kubernetes",
        "the control plane: a version (1.34 is its newest patch), a checkout, or a folder of binaries",
        metavar="WHAT",
    ),
    Option(
        "--subject",
        "the controller to test: a release, a source folder, an executable or `installed`; "
        "the last three may end in @VERSION",
        metavar="NAME=WHAT",
        **_REPEATED,
    ),
    Option(
        "--subject-flags",
        "extra flags for a subject, such as cluster-api='-v=4 --sync-period=1m'",
        metavar="NAME=FLAGS",
        **_REPEATED,
    ),
    Option("--results", "where results and evidence go (default: results)", metavar="DIR", default="results"),
    Option("--timeout-scale", "multiply every timeout", metavar="FACTOR", type=float, default=1.0),
    Option(
        "--cluster-kubeconfig",
        "one more existing cluster, for a subject that asks for it by this name",
        backends=_EXISTING,
        metavar="NAME=FILE",
        **_REPEATED,
    ),
    *(
        Option(flag, f"short for --cluster-kubeconfig {name}=FILE", backends=_EXISTING, metavar="FILE")
        for flag, name in KUBECONFIG_FLAGS.items()
    ),
    Option(
        "--disposable",
        "nobody depends on this cluster: let the subject change what the run did not make, "
        "and allow APIServices, fake Nodes and LoadBalancers",
        backends=_EXISTING + _KIND,
        **_FLAG,
    ),
    Option(
        "--webhook-host",
        "the name or address at which the API server reaches us",
        backends=_EXISTING + _KIND,
        metavar="HOST",
    ),
)
# Those also mean the same everywhere, but in pytest they are added by pytest-kind's plugin.
PYTEST_KIND_OPTIONS = (
    Option("--kubeconfig", "the existing cluster", backends=_EXISTING, metavar="FILE"),
    # Its default is a name that every worker and every project would share, so we take it for none.
    Option(
        "--cluster-name", "the kind cluster's name", backends=_KIND, metavar="NAME", default="pytest-kind"
    ),
    Option("--keep-cluster", "leave the kind cluster running", backends=_KIND, **_FLAG),
    Option("--kind-image", "the image of kind's nodes", backends=_KIND, metavar="IMAGE"),
    Option("--kind-bin", "your own kind", backends=_KIND, metavar="FILE"),
    Option("--kind-kubectl-bin", "your own kubectl", backends=_KIND, metavar="FILE"),
)
# Those need the terminal or the exit code of a single pytest process.
SINGLE_RUN_OPTIONS = (
    Option("--hold", "keep everything running where a scenario reproduces or fails", **_FLAG),
    Option("--step", "pause before each step of a scenario", **_FLAG),
    Option(
        "--git-bisect",
        "exit as `git bisect run` needs to find the commit that brought the bug, or the fix",
        choices=["bug", "fix"],
    ),
)
SHARED_OPTIONS = (*RUN_OPTIONS, *PYTEST_KIND_OPTIONS)


def add_options(
    add: Callable[..., object], table: Iterable[Option] = SHARED_OPTIONS, *, without: Collection[str] = ()
) -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`."""
    for option in table:
        if option.name not in without:
            add(option.name, **option.keywords)


def passed_on(options: Namespace, rest: Iterable[str], *, without: Collection[str] = ()) -> list[str]:
    """What a command hands to the pytest processes that it starts. Each gets a results folder of its own."""
    args = list(rest)
    for option in SINGLE_RUN_OPTIONS:
        if any(arg.partition("=")[0] == option.name for arg in args):
            raise BadInput(f"{option.name} needs a run of its own: use it with `lastrites run`")
    shared = []
    for option in SHARED_OPTIONS:
        if option.name not in ("--results", *without) and (value := option.given(options)) is not None:
            values = value if isinstance(value, list) else [value]
            shared += [option.name if each is True else f"{option.name}={each}" for each in values]
    return [*shared, *args]


def settings_of(options: Namespace, folder: Path) -> Settings:
    """Paths start at `folder`. A command may have left out --subject and --kubernetes."""
    if not 0 < options.timeout_scale < math.inf:
        raise BadInput("--timeout-scale takes a number above 0")
    choices = _choices(getattr(options, "subject", []), options.backend, folder)
    results = folder / Path(options.results).expanduser()
    if results.exists() and not results.is_dir():
        raise BadInput(f"--results {options.results} is a file, not a folder")
    kubernetes = getattr(options, "kubernetes", None)
    return Settings(
        backend=options.backend,
        kubernetes=kubernetes and as_kubernetes(kubernetes, folder),
        choices=choices,
        flags=_flags(options.subject_flags, choices),
        results=results,
    )


def _choices(values: Iterable[str], backend: str, folder: Path) -> dict[str, Choice]:
    choices: dict[str, Choice] = {}
    for name, what in pairs("--subject", values):
        try:
            choice = Choice.parse(what, folder)
        except BadInput as error:
            raise BadInput(f"--subject {name}: {error}") from None
        if choices.setdefault(name, choice) != choice:
            raise BadInput(f"--subject {name} is given twice. To compare versions, use `lastrites matrix`")
        if choice.source == "installed" and backend != "existing":
            raise BadInput(f"--subject {name}=installed needs --backend existing")
    return choices


def _flags(values: Iterable[str], choices: dict[str, Choice]) -> dict[str, tuple[str, ...]]:
    flags: dict[str, tuple[str, ...]] = {}
    for name, text in pairs("--subject-flags", values):
        try:
            flags[name] = (*flags.get(name, ()), *shlex.split(text))
        except ValueError as error:
            raise BadInput(f"--subject-flags {name}: {error}") from None
        if name in choices and choices[name].source == "installed":
            raise BadInput(f"--subject-flags cannot reach {name}, which is already running")
    return flags


def pairs(option: str, values: Iterable[str]) -> Iterator[tuple[str, str]]:
    for value in values:
        name, _, rest = value.partition("=")
        if not name.strip() or not rest.strip(" ,"):
            raise BadInput(f"{option} takes a subject's name, `=` and a value, not {value!r}")
        yield name.strip(), rest.strip()


def check_subject_names(settings: Settings, known: Collection[str]) -> None:
    for name in (*settings.choices, *settings.flags):
        if name == KUBERNETES.name:
            raise BadInput("choose the version of Kubernetes with --kubernetes, not with --subject")
        if name not in known:
            guess = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
            raise BadInput(
                f"there is no subject {name!r}.{guess} The subjects are: {', '.join(sorted(known))}"
            )
