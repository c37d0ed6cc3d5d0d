"""kind's node images. They exist only for some patch versions, and a tag can move, so each is pinned."""

import re

from lastrites.errors import BadInput
from lastrites.versions import in_series

# Those built for kind v0.27.0 to v0.33.0, oldest first.
_DIGESTS = {
    "1.29.14": "8703bd94ee24e51b778d5556ae310c6c0fa67d761fae6379c8e0bb480e6fea29",
    "1.30.13": "397209b3d947d154f6641f2d0ce8d473732bd91c87d9575ade99049aa33cd648",
    "1.31.14": "6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b",
    "1.32.11": "5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8",
    "1.33.4": "25a6018e48dfcaee478f4a59af81157a437f15e6e140bf103f85a2e7cd0cbbf2",
    "1.33.7": "d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040",
    "1.34.3": "08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48",
    "1.35.0": "452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f",
    "1.36.1": "3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5",
    "1.37.0": "a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5",
}
OLDEST_KIND = "0.27.0"  # the first that is made for images with containerd 2
NEWEST_KIND = "0.33.0"


def node_image(series: str) -> tuple[str, str]:
    """The newest version within `series`, which is `1.34` or `1.34.3`, and its image."""
    for version, digest in reversed(_DIGESTS.items()):
        if in_series(version, series):
            return version, f"kindest/node:v{version}@sha256:{digest}"
    raise BadInput(
        f"lastrites knows no kind node image for Kubernetes {series}. It knows {', '.join(_DIGESTS)}; "
        "--kind-image takes any other"
    )


def kind_for(image: str) -> str:
    """The oldest kind that is made for the image, going by its tag."""
    tag = re.search(r":v1\.(\d+)", image)
    minor = int(tag[1]) if tag else 0
    return NEWEST_KIND if minor >= 37 else "0.32.0" if minor == 36 else OLDEST_KIND
