"""The options that only kind or an existing cluster takes. None is ever ignored in silence."""

import ipaddress
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from lastrites.errors import BadInput
from lastrites.settings import KindSettings, Settings

_TAKEN_BY = {
    "--kubeconfig": ("existing",),
    "--seed-kubeconfig": ("existing",),
    "--disposable": ("existing", "kind"),
    "--webhook-host": ("existing", "kind"),
    "--cluster-name": ("kind",),
    "--keep-cluster": ("kind",),
    "--kind-image": ("kind",),
    "--kind-bin": ("kind",),
    "--kind-kubectl-bin": ("kind",),
}
_UNSET = (None, False)
_PYTEST_KINDS_NAME = "pytest-kind"  # its default, which every worker and every project would share
_LONGEST_NAME = 40  # kind allows 50, and a worker's id and `-seed` are added
_HOST_NAME = r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?"


def with_backend_options(settings: Settings, config: pytest.Config) -> Settings:
    values = {name: config.getoption(name, None) for name in _TAKEN_BY}
    given: dict[str, Any] = {name: value for name, value in values.items() if value not in _UNSET}
    if given.get("--cluster-name") == _PYTEST_KINDS_NAME:
        del given["--cluster-name"]
    for name in given:
        if settings.backend not in _TAKEN_BY[name]:
            why = (
                ": kind would write into that file"
                if (name, settings.backend) == ("--kubeconfig", "kind")
                else ""
            )
            raise BadInput(
                f"{name} needs --backend {' or '.join(_TAKEN_BY[name])}, not {settings.backend}{why}"
            )
    if settings.backend == "existing":
        _check_existing(given, workers=len(config.getoption("tx", None) or ()))

    def file(name: str) -> Path | None:
        if name not in given:
            return None
        path = config.invocation_params.dir / Path(given[name]).expanduser()
        if not path.is_file():
            raise BadInput(f"{name}: there is no file {given[name]!r}")
        return path

    def program(name: str) -> Path | None:
        on_path = name in given and os.sep not in given[name] and shutil.which(given[name])
        path = Path(on_path).absolute() if on_path else file(name)
        if path and not os.access(path, os.X_OK):
            raise BadInput(f"{name}: {path} is not executable")
        return path

    return replace(
        settings,
        kind=KindSettings(
            name=_cluster_name(given.get("--cluster-name")),
            keep="--keep-cluster" in given,
            image=given.get("--kind-image"),
            binary=program("--kind-bin"),
            kubectl=program("--kind-kubectl-bin"),
        ),
        kubeconfig=file("--kubeconfig"),
        seed_kubeconfig=file("--seed-kubeconfig"),
        disposable="--disposable" in given,
        webhook_host=_webhook_host(given.get("--webhook-host")),
    )


def _check_existing(given: dict[str, Any], workers: int) -> None:
    if "--kubeconfig" not in given:
        raise BadInput(
            "--backend existing needs --kubeconfig FILE: $KUBECONFIG and ~/.kube/config are never read"
        )
    if workers > 1:
        raise BadInput(
            "--backend existing cannot run with -n: each worker's subjects would act on the others' objects"
        )


def _cluster_name(name: str | None) -> str | None:
    if name is not None and not (re.fullmatch(_HOST_NAME, name) and len(name) <= _LONGEST_NAME):
        raise BadInput(f"--cluster-name takes up to {_LONGEST_NAME} of a-z, 0-9, `.` and `-`, not {name!r}")
    return name


def _webhook_host(host: str | None) -> str | None:
    if host is None or re.fullmatch(_HOST_NAME, host.lower()):
        return host
    try:
        return str(ipaddress.IPv6Address(host.strip("[]")))
    except ValueError:
        raise BadInput(f"--webhook-host takes a name or an address, with no port, not {host!r}") from None
