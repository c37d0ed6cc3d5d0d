"""What RBAC lets a workload's ServiceAccount do."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from lastrites.facts.certainty import Certainty
from lastrites.kube.kinds import CLUSTER_ROLE, Json, Kind
from lastrites.why.causes.workloads import Workload
from lastrites.why.items import Item
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.reasons import Reason, Step

_ROLE, _BINDING, _CLUSTER_BINDING = (
    Kind(CLUSTER_ROLE.api_version, name, f"{name.lower()}s", namespaced=name.startswith("Role"))
    for name in ("Role", "RoleBinding", "ClusterRoleBinding")
)


class Grant(NamedTuple):
    group: str
    resource: str
    writes: bool  # it may update or patch
    is_aggregated: bool  # as `edit` is, which names every operator's kinds


class Permissions:
    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._roles: dict[str, dict[str, set[Grant]]] = {}  # by namespace, which may be none, and name
        self._bound: dict[str, dict[str, set[Grant]] | None] = {}  # likewise, and by user or group

    def may_update(self, workload: Workload) -> set[tuple[str, str]]:
        """The groups and resources that its own ClusterRoles name."""
        grants = (self._grants("") or {}).get(_user(workload), ())
        return {(each.group, each.resource) for each in grants if each.writes and not each.is_aggregated}

    def lack(self, workload: Workload, item: Item) -> Iterator[Reason]:
        """Of the right to remove a finalizer. Only RBAC is read, and another authorizer may grant it."""
        everywhere, here = self._grants(""), self._grants(item.namespace)
        if everywhere is None or here is None or workload.account == "default":
            return
        groups = (
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{workload.namespace}",
        )
        grants = [
            each
            for bound in (everywhere, here)
            for subject in (_user(workload), *groups)
            for each in bound.get(subject, ())
            if each.group in ("*", item.kind.group) and each.resource in ("*", item.kind.plural)
        ]
        if not any(each.writes for each in grants):
            yield _lack(workload, item.resource, Certainty.LIKELY if grants else Certainty.GUESS)

    def _grants(self, namespace: str) -> dict[str, set[Grant]] | None:
        if namespace not in self._bound:
            self._bound[namespace] = None
            with suppress(Unseen):
                bound: dict[str, set[Grant]] = defaultdict(set)
                for binding in self._lookups.all(_BINDING if namespace else _CLUSTER_BINDING, namespace):
                    role = binding["roleRef"]
                    grants = self._roles_in(namespace if role["kind"] == "Role" else "").get(
                        role["name"], set()
                    )
                    for each in binding.get("subjects") or []:
                        account = f"system:serviceaccount:{each.get('namespace') or namespace}:"
                        bound[account * (each["kind"] == "ServiceAccount") + each["name"]] |= grants
                self._bound[namespace] = bound
        return self._bound[namespace]

    def _roles_in(self, namespace: str) -> dict[str, set[Grant]]:
        if namespace not in self._roles:
            roles = self._lookups.all(_ROLE if namespace else CLUSTER_ROLE, namespace)
            self._roles[namespace] = {each["metadata"]["name"]: set(_grants_of(each)) for each in roles}
        return self._roles[namespace]


def _grants_of(role: Json) -> Iterator[Grant]:
    for rule in role.get("rules") or []:
        writes = not {"update", "patch", "*"}.isdisjoint(rule["verbs"])
        for group in rule.get("apiGroups") or []:
            yield from (
                Grant(group, each, writes, "aggregationRule" in role) for each in rule.get("resources") or []
            )


def _user(workload: Workload) -> str:
    return f"system:serviceaccount:{workload.namespace}:{workload.account}"


@lru_cache
def _lack(workload: Workload, resource: str, certainty: Certainty) -> Reason:
    ask = ("auth", "can-i", "patch", resource, "--all-namespaces", f"--as={_user(workload)}")
    text = f"its controller, {workload}, may neither patch nor update {resource}"
    step = Step(f"Grant that to the ServiceAccount {workload.account}. This shows whether it has it:", ask)
    return Reason("refused", text, certainty, (step,))
