"""What the names of finalizers, API groups and programs have in common."""

import re
from functools import lru_cache

# Many projects live under each of these.
_SHARED = (
    "k8s.io",
    "x-k8s.io",
    "kubernetes.io",
    "github.io",
    "coreos.com",
    "openshift.io",
    "k8s.aws",
    "google.com",
)
_COMMON = re.compile(
    r"apps?|api|bin|client|cleanup|com|controllers?|dev|example|finalizers?|github|http|infra|k8s|kube"
    r"|kubernetes|leader|election|lock|main|manager|net|operator|org|python|resources?|server|sigs|system"
    r"|toolkit|.{0,2}"
)
# Field managers that are tools, libraries or people.
_TOOLS = re.compile(
    r"kubectl|helm$|terraform|go-http|python|openapi|kopf|fabric8|okhttp|curl|unknown|before-first",
    re.IGNORECASE,
)


@lru_cache
def domain_of(name: str) -> str:
    """`a.example.com` of both `a.example.com/clean-up` and `a.example.com`."""
    prefix = name.partition("/")[0]
    return prefix if "." in prefix else ""


@lru_cache
def project_of(domain: str) -> str:
    """`fluxcd.io` of `source.toolkit.fluxcd.io`, and `cluster.x-k8s.io` of `machine.cluster.x-k8s.io`."""
    labels = domain.split(".")
    return ".".join(labels[-3:] if ".".join(labels[-2:]) in _SHARED else labels[-2:])


def words_of(*names: str) -> set[str]:
    """The telling ones, in the singular."""
    words = (word for name in names for word in re.split("[^a-z0-9]+", name.lower()))
    return {word.removesuffix("s") for word in words if not _COMMON.fullmatch(word)}


@lru_cache
def names_a_program(manager: str) -> bool:
    return bool(words_of(manager)) and not _TOOLS.match(manager)


def has_part(name: str, part: str) -> bool:
    return bool(re.search(rf"(?:^|[-_.]){re.escape(part)}(?:$|[-_.])", name, re.IGNORECASE))
