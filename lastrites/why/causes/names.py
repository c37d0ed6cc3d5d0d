"""What the names of finalizers, API groups and programs have in common."""

import re
from functools import lru_cache

_COMMON = re.compile(
    r"apps?|api|bin|client|cleanup|com|controllers?|dev|example|finalizers?|github|http|infra|k8s|kube"
    r"|kubernetes|leader|election|lock|main|manager|net|operator|org|python|resources?|server|sigs|system"
    r"|agent|worker|daemon|service|runner|node|proxy|sync|syncer|webhook|backend|reconciler|binary|start|run"
    r"|toolkit|.{0,2}"
)
# Field managers that are tools, libraries or people.
_TOOLS = re.compile(
    r"kubectl|helm$|terraform|go-http|python|openapi|kopf|fabric8|okhttp|curl|unknown|before-first",
    re.IGNORECASE,
)


def words_of(*names: str) -> set[str]:
    """The telling ones, in the singular."""
    words = (word for name in names for word in re.split("[^a-z0-9]+", name.lower()))
    return {word.removesuffix("s") for word in words if not _COMMON.fullmatch(word)}


@lru_cache
def names_a_program(manager: str) -> bool:
    return bool(words_of(manager)) and not _TOOLS.match(manager)


def is_distinctive(manager: str, domains: list[str]) -> bool:
    """Any team may call a workload `collector`. Hardly two will call one `fruit-collector`."""
    return bool(
        re.search("[-_.]|.(?:operator|controller)", manager) or words_of(manager) & words_of(*domains)
    )


def is_named_in(message: str, name: str) -> bool:
    return name in message and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", message))


def has_part(name: str, part: str) -> bool:
    return bool(re.search(rf"(?:^|[-_.]){re.escape(part)}(?:$|[-_.])", name, re.IGNORECASE))
