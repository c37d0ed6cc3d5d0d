"""What need not be said: where kubebuilder and the Operator SDK put things, and the operator's name."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lastrites.deploy.description.schema import Description
from lastrites.deploy.go_module import GoModule
from lastrites.errors import BadInput

_MANIFESTS, _SAMPLES, _MAIN_FOLDERS = "config/default", "config/samples", ("cmd", ".", "cmd/manager")


def usual_values(description: Description) -> dict[str, Any]:
    """For the fields that it leaves empty. With no command, its containers run from their images."""
    folder = description.folder
    usual: dict[str, Any] = {}
    if not (description.is_installed_as_it_ships or description.crds):
        usual["manifests"] = (_usual(folder, _MANIFESTS, "--manifests or --chart"),)
    if not description.sample:
        usual["sample"] = (_usual(folder, _SAMPLES, "--sample"),)
    main = next((each for each in _MAIN_FOLDERS if (folder / each / "main.go").exists()), None)
    if main and (folder / "go.mod").exists() and not (description.command or description.image):
        usual["command"] = {"": GoModule(package=f"./{main}".removesuffix("/."))}
    return usual


def usual_name(candidates: Iterable[str], reserved: Iterable[str]) -> str:
    """The first that can name a subject, without kubebuilder's suffix."""
    names = (re.sub(r"[^a-z0-9]+", "-", each.lower()).strip("-") for each in candidates)
    names = (re.sub(r"(^|-)controller-manager$|^manager$", "", each) for each in names)
    taken = {each.replace("_", "-") for each in reserved}
    return next((each for each in names if re.match("[a-z]", each) and each not in taken), "operator")


def _usual(folder: Path, path: str, option: str) -> str:
    if not (folder / path).is_dir():
        where = "here" if folder == Path.cwd() else f"in {folder}"
        raise BadInput(
            f"there is no {path} {where}, as in a kubebuilder or Operator SDK project: give {option}"
        )
    return path
