"""Which image each of a Pod's containers has."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lastrites.deploy.images import registry
from lastrites.deploy.images.image import Image
from lastrites.deploy.pod.spec import Pod
from lastrites.errors import BadInput, LastritesError
from lastrites.subject import Program

_failures: dict[str, LastritesError] = {}  # so that a registry that does not answer is waited for once


@dataclass
class Images:
    by_container: dict[str, Image] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by container

    @classmethod
    def of(cls, program: Program, pod: Pod) -> "Images":
        """Beside a command of the user's, an image that nobody asked for may be missing."""
        images = cls()
        for container in pod.every_container:
            name, written = container["name"], str(container.get("image") or "")
            swap = swapped(written, program.sandbox.images)
            is_replaced = bool(program.command) and container is pod.container
            if not program.sandbox.enabled:
                images.left_out |= {} if is_replaced else {name: "an image needs the sandbox"}
            elif swap or not is_replaced or registry.is_on_loopback(written):
                try:
                    images.by_container[name] = _fetch(swap or written, program.folder if swap else None)
                except LastritesError as error:
                    if swap or not program.command:
                        raise
                    images.left_out |= {} if is_replaced else {name: str(error)}
        return images


def swapped(image: str, swaps: Mapping[str, str]) -> str | None:
    """An old name with no tag stands for every tag."""
    untagged = re.sub(r"(:[\w.-]+)?(@.*)?$", "", image)
    return swaps.get(image) or swaps.get(image.partition("@")[0]) or swaps.get(untagged)


def _fetch(name: str, folder: Path | None) -> Image:
    """Only a name that the user gave, and so comes with a folder, can be a file's."""
    if folder and os.path.exists(path := folder / os.path.expanduser(name)):  # noqa: PTH110, PTH111
        return Image.read(name, path)
    if folder and re.search(r"^[./~]|\.(tar|tgz|gz)$", name):
        raise BadInput(f"--image names {name}, and there is no such file or folder")
    if name not in _failures:
        try:
            return registry.pull(name)
        except LastritesError as error:
            _failures[name] = error
    raise _failures[name]
