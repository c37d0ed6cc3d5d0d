"""Pulls images with crane, which signs in as Docker does. The cache keeps them by digest."""

import functools
import hashlib
import re
from contextlib import suppress
from pathlib import Path

from lastrites.deploy.images.image import PLATFORM, Image, other_platform
from lastrites.errors import BadInput, LastritesError
from lastrites.host import background, cache, conda, progress
from lastrites.host.commands import ask
from lastrites.host.files import write_atomically

_PULL_SECONDS = 1800
_PRIVATE = re.compile(r"UNAUTHORIZED|DENIED|\b40[13] (Unauthorized|Forbidden)")
_MISSING = re.compile(r"MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND|\b404 Not Found")
_SWAP = "or name another with --image OLD=NEW, which can also be a saved archive or an OCI folder"


class _Unreachable(BadInput):
    """The registry gave no answer about the image."""


def is_on_loopback(reference: str) -> bool:
    return bool(re.match(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?/", reference))


@functools.cache
def pull(reference: str) -> Image:
    """A tag is looked up once in each run."""
    pinned = re.search(r"@(sha256:[0-9a-f]{64})$", reference)
    digest = pinned[1] if pinned else _digest_of(reference)

    def download(draft: Path) -> None:
        exact = reference if pinned else f"{reference}@{digest}"
        _crane(reference, "pull", "--format=oci", "--", exact, str(draft), seconds=_PULL_SECONDS)

    if not cache.is_whole(cache.entry(_entry(digest))):
        background.slow_work()
    return Image.read(reference, cache.cached(_entry(digest), f"pulling {reference}", download))


def _entry(digest: str) -> str:
    return f"images/{digest.replace(':', '-')}"


def _digest_of(reference: str) -> str:
    last = cache.entry(f"images/tag-{hashlib.sha256(reference.encode()).hexdigest()}")
    try:
        digest = _crane(reference, "digest", "--", reference).strip()
    except _Unreachable:
        if not (last.exists() and cache.is_whole(cache.entry(_entry(digest := last.read_text())))):
            raise
        progress.say(f"the registry of {reference} does not answer, so it runs as last pulled: {digest}")
    with suppress(LastritesError):  # the cache may be read-only
        write_atomically(last, digest)
    return digest


def _crane(reference: str, verb: str, *arguments: str, seconds: float = 120) -> str:
    crane = conda.install("crane").program("crane")
    options = [f"--platform={PLATFORM}", *["--insecure"] * is_on_loopback(reference)]
    try:
        return ask(crane, verb, *options, *arguments, seconds=seconds)
    except LastritesError as error:
        raise _explained(reference, str(error).splitlines()[-1].strip().removeprefix("Error: ")) from None


def _explained(reference: str, said: str) -> BadInput:
    if "no child with platform" in said:
        return BadInput(other_platform(reference, []))
    if _PRIVATE.search(said):
        return BadInput(
            f"the image {reference} is private, or is not there. Sign in with `docker login` or "
            f"`crane auth login`, {_SWAP}. The registry said: {said}"
        )
    if _MISSING.search(said):
        return BadInput(f"the registry has no image {reference}. Push it, {_SWAP}")
    if "could not parse reference" in said:
        return BadInput(
            f"{reference!r} is not an image's name, an archive or an OCI folder. Correct it, {_SWAP}"
        )
    return _Unreachable(f"cannot pull the image {reference}: {said}. Check the way to its registry, {_SWAP}")
