"""The webhooks and admission policies that a write must pass, and whether they can answer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from lastrites.kube.kinds import NAMESPACE, Json, dig
from lastrites.why.causes.services import Services, Trouble
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item, type_of
from lastrites.why.lookups import Lookups, Unseen
from lastrites.why.reasons import Step, address, removal
from lastrites.why.writes import Write

_GROUP = "admissionregistration.k8s.io"
_MOST_LABEL_LOOKUPS = 100


@dataclass(frozen=True, eq=False)
class Interceptor:
    """A webhook, or a policy with one of its bindings."""

    code: str  # `webhook` or `policy`
    name: str
    title: str
    spec: Json  # the webhook's or the policy's
    scopes: tuple[Json, ...]  # a write must be within each
    removal: tuple[str, ...]
    holder: tuple[str, ...]  # the object that defines it
    mutates: bool
    binding: Json | None = None

    @property
    def fails_closed(self) -> bool:
        return self.spec.get("failurePolicy") != "Ignore"

    @property
    def can_deny(self) -> bool:
        return "Deny" in (dig(self.binding, "validationActions") or ["Deny"])

    @property
    def depends_on_user(self) -> bool:
        return any(word in str(self.spec) for word in ("userInfo", "authorizer"))


class Admission:
    def __init__(self, inventory: Inventory, lookups: Lookups, services: Services) -> None:
        self._inventory, self._lookups, self._services = inventory, lookups, services
        self._labels: dict[Item, Json | None] = {}
        self._parameters: dict[tuple[Interceptor, str], Trouble | None] = {}

    @cached_property
    def interceptors(self) -> list[Interceptor]:
        return [
            each
            for type in ("Mutating", "Validating")
            for each in (*self._webhooks(type), *self._policies(type))
        ]

    def before(self, write: Write) -> dict[Interceptor, bool]:
        """Those in its way, each with whether that is certain."""
        # So that a broken one can be removed, webhooks see nothing of this group, and policies no policies.
        kind, found = write.item.kind, {}
        for each in self.interceptors:
            if kind.group == _GROUP and (each.code == "webhook" or "AdmissionPolicy" in kind.name):
                continue
            verdicts = [verdict for scope in each.scopes for verdict in self._within(scope, write)]
            if False not in verdicts:
                # A webhook's conditions are CEL, which only the API server evaluates.
                found[each] = None not in verdicts and not (
                    each.code == "webhook" and each.spec.get("matchConditions")
                )
        return found

    def trouble(self, interceptor: Interceptor, item: Item) -> Trouble | None:
        if interceptor.binding is None:
            return self._services.trouble(dig(interceptor.spec, "clientConfig", "service"))
        key = (interceptor, item.namespace)
        if key not in self._parameters:
            self._parameters[key] = None
            with suppress(Unseen):
                self._parameters[key] = self._missing_parameter(interceptor, item.namespace)
        return self._parameters[key]

    def _all(self, name: str) -> list[Json]:
        with suppress(Unseen):
            if kind := self._inventory.kinds.get(type_of(_GROUP, name)):
                return list(self._lookups.all(kind))
        return []

    def _webhooks(self, type: str) -> Iterator[Interceptor]:
        kind = f"{type}WebhookConfiguration"
        for configuration in self._all(kind):
            name, webhooks = configuration["metadata"]["name"], configuration.get("webhooks") or []
            holder = address(kind, name)
            for index, each in enumerate(webhooks):
                yield Interceptor(
                    "webhook",
                    each["name"],
                    f"the webhook {each['name']} of {kind}/{name}",
                    each,
                    (each | {"resourceRules": each.get("rules") or []},),
                    removal(holder, f"/webhooks/{index}", each["name"], "/name"),
                    holder,
                    mutates=type == "Mutating",
                )

    def _policies(self, type: str) -> Iterator[Interceptor]:
        kind = f"{type}AdmissionPolicy"
        policies = {each["metadata"]["name"]: each["spec"] for each in self._all(kind)}
        for binding in self._all(f"{kind}Binding") if policies else []:
            name, bound = binding["spec"]["policyName"], binding["metadata"]["name"]
            if policy := policies.get(name):
                yield Interceptor(
                    "policy",
                    name,
                    f"{kind}/{name} (binding {bound})",
                    policy,
                    (policy["matchConstraints"], binding["spec"].get("matchResources") or {}),
                    ("delete", *address(f"{kind}Binding", bound)),
                    address(kind, name),
                    mutates=type == "Mutating",
                    binding=binding["spec"] | {"name": bound},
                )

    def _missing_parameter(self, policy: Interceptor, namespace: str) -> Trouble | None:
        wanted, reference = policy.spec.get("paramKind"), dig(policy.binding, "paramRef")
        if not wanted:
            return None
        kind = self._inventory.served.get((wanted["apiVersion"], wanted["kind"]))
        if kind is None:
            text = f"the kind of its parameter, {wanted['kind']} in {wanted['apiVersion']}, is not served"
            return Trouble(text, Step("If the policy is still wanted, install that kind again."))
        if not reference or reference.get("parameterNotFoundAction") == "Allow":
            return None
        namespace = (reference.get("namespace") or namespace) if kind.namespaced else ""
        if name := reference.get("name"):
            found = bool(self._lookups.get(kind, name, namespace, whole=False))
        else:
            candidates = self._lookups.all(kind, namespace, whole=False)
            found = any(
                selects(reference["selector"], each["metadata"].get("labels") or {}) for each in candidates
            )
        what = (f"{kind.name}/{name}" if name else f"{kind.name} with the labels that it selects") + (
            f" in {namespace}" if namespace else ""
        )
        repair = Step(
            f"If the policy is still wanted, create {what} again. A terminating namespace takes nothing new."
        )
        return None if found else Trouble(f"its parameter is missing: there is no {what}", repair)

    def _within(self, scope: Json, write: Write) -> Iterator[bool | None]:
        """None stands for what could not be told."""
        item, exact = write.item, scope.get("matchPolicy") == "Exact"
        rules, excluded = scope.get("resourceRules"), scope.get("excludeResourceRules") or []
        if (rules is not None and not any(self._covers(each, write, exact) for each in rules)) or any(
            self._covers(each, write, exact) for each in excluded
        ):
            yield False
            return
        if selector := scope.get("objectSelector"):
            labels = self._labels_of(item)
            yield None if labels is None else selects(selector, labels)
        namespace = item.name if item.kind == NAMESPACE else item.namespace
        if namespace and (selector := scope.get("namespaceSelector")):
            try:
                found = self._lookups.get(NAMESPACE, namespace, whole=False)
                yield selects(selector, dig(found, "metadata", "labels") or {})
            except Unseen:
                yield None

    def _covers(self, rule: Json, write: Write, exact: bool) -> bool:
        kind = write.item.kind
        resources = (each.partition("/") for each in rule.get("resources") or [])
        versions = (f"{kind.group}/{each}".lstrip("/") for each in rule.get("apiVersions") or [])
        return (
            not {"*", write.operation}.isdisjoint(rule.get("operations") or [])
            and not {"*", kind.group}.isdisjoint(rule.get("apiGroups") or [])
            and any(
                name in ("*", kind.plural) and sub in ("*", write.subresource) for name, _, sub in resources
            )
            and any(
                each.endswith("*")
                or (each == write.kind.api_version if exact else (each, kind.name) in self._inventory.served)
                for each in versions
            )
            and rule.get("scope", "*") in ("*", "Namespaced" if kind.namespaced else "Cluster")
            and write.item.name in (rule.get("resourceNames") or [write.item.name])
        )

    def _labels_of(self, item: Item) -> Json | None:
        if item.deleted_at:
            return item.labels
        if item not in self._labels and len(self._labels) < _MOST_LABEL_LOOKUPS:
            self._labels[item] = None
            with suppress(Unseen):
                found = self._lookups.get(item.kind, item.name, item.namespace, whole=False)
                self._labels[item] = dig(found, "metadata", "labels") or {}
        return self._labels.get(item)


def selects(selector: Json, labels: Json) -> bool:
    def holds(requirement: Json) -> bool:
        key, operator = requirement["key"], requirement["operator"]
        found = (
            labels.get(key) in (requirement.get("values") or []) if operator.endswith("In") else key in labels
        )
        return found == (operator in ("In", "Exists"))

    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions") or [])
    )
