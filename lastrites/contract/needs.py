"""What a check can need. Without it the check is skipped, before the operator starts."""

from collections.abc import Callable
from typing import NamedTuple

from lastrites.deploy.outside.reach import fake_ports, is_isolated
from lastrites.subject import Build


class Need(NamedTuple):
    is_met: Callable[[Build], object]
    lack: str  # with the option that would meet it


OWN_PROCESS = Need(
    lambda build: build.programs,
    "it must hold, stop or fail the controller, which was not started by lastrites",
)
MANIFESTS = Need(
    lambda build: any(each.deployment for each in build.programs),
    "it must install the operator as its users do: give --manifests or --chart",
)
REFERENTS = Need(
    lambda build: build.samples[:-1],
    "the sample's file holds no other object, which it could use or be used by",
)
CHANGED_SAMPLE = Need(lambda build: build.changed_sample, "it needs a second spec: give --changed-sample")
UNREADY_SAMPLE = Need(
    lambda build: build.unready_sample, "it needs a sample that can never become ready: give --unready-sample"
)
RELEASE_BEFORE = Need(lambda build: build.previous, "it needs the release before: give --upgrade-from")
FAKE = Need(
    lambda build: any(is_isolated(each) and fake_ports(each) for each in build.programs),
    "it must fail the controller's calls to a fake, in the sandbox: give --outside or --open-port",
)
INVENTORY = Need(lambda build: build.outside.inventory, "it must see what exists outside: give --inventory")
