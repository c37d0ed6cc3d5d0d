"""Command-line options, and the settings that they amount to."""

import difflib
import math
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

import pytest

from lastrites import timeouts
from lastrites.backends.choose import BACKENDS
from lastrites.errors import BadInput
from lastrites.plugin.backend_options import with_backend_options
from lastrites.settings import Settings
from lastrites.subject import Choice
from lastrites.versions import as_kubernetes

SETTINGS = pytest.StashKey[Settings]()


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("lastrites").addoption
    option("--backend", choices=list(BACKENDS), default="embedded", help="where the cluster comes from")
    option("--kubernetes", metavar="VERSION", help="the control plane's version; 1.34 is its newest patch")
    # --kubeconfig and the options for kind belong to pytest-kind's plugin.
    option("--seed-kubeconfig", metavar="FILE", help="a second existing cluster, to be the standalone seed")
    option(
        "--disposable",
        action="store_true",
        help="nobody depends on this existing cluster, so it may have fake Nodes beside its real ones",
    )
    option("--webhook-host", metavar="HOST", help="the name or address at which the API server reaches us")
    option(
        "--subject",
        action="append",
        default=[],
        metavar="NAME=WHAT",
        help="the controller to test: a release, a source folder, an executable or `installed`; "
        "the last three may end in @VERSION",
    )
    option(
        "--subject-flags",
        action="append",
        default=[],
        metavar="NAME=FLAGS",
        help="extra flags for a subject, such as cluster-api='-v=4 --sync-period=1m'",
    )
    option(
        "--results", metavar="DIR", default="results", help="where results and evidence go (default: results)"
    )
    option("--timeout-scale", metavar="FACTOR", type=float, default=1.0, help="multiply every timeout")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    try:
        config.stash[SETTINGS] = _settings(config)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    timeouts.scale = config.option.timeout_scale


def check_subject_names(settings: Settings, known: Collection[str]) -> None:
    for name in (*settings.choices, *settings.flags):
        if name == "kubernetes":
            raise BadInput("choose the version of Kubernetes with --kubernetes, not with --subject")
        if name not in known:
            guess = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
            raise BadInput(
                f"there is no subject {name!r}.{guess} The subjects are: {', '.join(sorted(known))}"
            )


def _settings(config: pytest.Config) -> Settings:
    option, folder = config.option, config.invocation_params.dir
    if not 0 < option.timeout_scale < math.inf:
        raise BadInput("--timeout-scale takes a number above 0")
    choices: dict[str, Choice] = {}
    for name, what in _pairs("--subject", option.subject):
        try:
            choice = Choice.parse(what, folder)
        except BadInput as error:
            raise BadInput(f"--subject {name}: {error}") from None
        if choices.setdefault(name, choice) != choice:
            raise BadInput(f"--subject {name} is given twice. To compare versions, use `lastrites matrix`")
        if choice.source == "installed" and option.backend != "existing":
            raise BadInput(f"--subject {name}=installed needs --backend existing")
    flags: dict[str, tuple[str, ...]] = {}
    for name, text in _pairs("--subject-flags", option.subject_flags):
        try:
            flags[name] = (*flags.get(name, ()), *shlex.split(text))
        except ValueError as error:
            raise BadInput(f"--subject-flags {name}: {error}") from None
        if name in choices and choices[name].source == "installed":
            raise BadInput(f"--subject-flags cannot reach {name}, which is already running")
    results = folder / Path(option.results).expanduser()
    if results.exists() and not results.is_dir():
        raise BadInput(f"--results {option.results} is a file, not a folder")
    settings = Settings(
        backend=option.backend,
        kubernetes=option.kubernetes and as_kubernetes(option.kubernetes),
        choices=choices,
        flags=flags,
        results=results,
        worker=getattr(config, "workerinput", {}).get("workerid", ""),
    )
    return with_backend_options(settings, config)


def _pairs(option: str, values: list[str]) -> Iterator[tuple[str, str]]:
    for value in values:
        name, _, rest = value.partition("=")
        if not name.strip() or not rest.strip():
            raise BadInput(f"{option} takes a subject's name, `=` and a value, not {value!r}")
        yield name.strip(), rest.strip()
