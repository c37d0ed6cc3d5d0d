"""Which project an API group, a finalizer or a label belongs to."""

import re
from functools import lru_cache

_BUILT_IN = re.compile(
    r"[^.]*|(?:admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|flowcontrol"
    r"\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io"
)
# Many projects live under each of these.
_SHARED = re.compile(r"(?:x-)?k8s\.io|(?:kubernetes|github|openshift)\.io|(?:coreos|google)\.com|k8s\.aws")


@lru_cache
def is_built_in(group: str) -> bool:
    return bool(_BUILT_IN.fullmatch(group))


def domain_of(name: str) -> str:
    """`a.example.com` of both `a.example.com/clean-up` and `a.example.com`."""
    prefix = name.partition("/")[0]
    return prefix if "." in prefix else ""


@lru_cache
def project_of(name: str) -> str:
    """`fluxcd.io` of `source.toolkit.fluxcd.io`, and `cluster.x-k8s.io` of `machine.cluster.x-k8s.io/a`."""
    labels = domain_of(name).split(".")
    return ".".join(labels[-3:] if _SHARED.fullmatch(".".join(labels[-2:])) else labels[-2:])
