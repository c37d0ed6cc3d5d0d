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
from lastrites.names import KUBECONFIG_FLAGS, MAIN_CLUSTER
from lastrites.options import SHARED_OPTIONS, Option, pairs
from lastrites.settings import KindSettings, Settings

_LONGEST_NAME = 40  # kind allows 50, and a worker's id and a cluster's name are added
_HOST_NAME = r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?"


def with_backend_options(settings: Settings, config: pytest.Config) -> Settings:
    given: dict[str, Any] = {}
    for option in SHARED_OPTIONS:
        if option.backends and (value := option.given(config.option)) is not None:
            _check_backend(option, settings.backend)
            given[option.name] = value
    if settings.backend == "existing":
        _check_existing(given, workers=len(config.getoption("tx", None) or ()))

    def file(name: str, text: str) -> Path:
        path = config.invocation_params.dir / Path(text).expanduser()
        if not path.is_file():
            raise BadInput(f"{name}: there is no file {text!r}")
        return path

    flags = {"--kubeconfig": MAIN_CLUSTER, **KUBECONFIG_FLAGS}
    kubeconfigs = {cluster: file(flag, given[flag]) for flag, cluster in flags.items() if flag in given}
    for cluster, text in pairs("--cluster-kubeconfig", given.get("--cluster-kubeconfig", [])):
        kubeconfigs[cluster] = file("--cluster-kubeconfig", text)

    def program(name: str) -> Path | None:
        if name not in given:
            return None
        on_path = os.sep not in given[name] and shutil.which(given[name])
        path = Path(on_path).absolute() if on_path else file(name, given[name])
        if not os.access(path, os.X_OK):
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
        kubeconfigs=kubeconfigs,
        disposable="--disposable" in given,
        webhook_host=_webhook_host(given.get("--webhook-host")),
    )


def _check_backend(option: Option, backend: str) -> None:
    if backend not in option.backends:
        why = (
            ": kind would write into that file" if (option.name, backend) == ("--kubeconfig", "kind") else ""
        )
        raise BadInput(f"{option.name} needs --backend {' or '.join(option.backends)}, not {backend}{why}")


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
