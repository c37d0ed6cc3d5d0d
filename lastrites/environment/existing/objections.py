"""Reasons not to start a subject in a cluster that others use. Nothing here writes."""

from collections.abc import Iterator

from lastrites.environment.control_plane import stored_kind
from lastrites.environment.existing.ownership import Ownership, named
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import CRD, WEBHOOK_CONFIGURATIONS, Json, name_and_namespace
from lastrites.kube.leases import LEASE
from lastrites.subject import Build, Subject


def objections(api: Api, ownership: Ownership, subject: Subject, build: Build) -> Iterator[str]:
    present = [found for each in build.manifests if (found := _namesake(api, each))]
    crds = [each for each in present if each["kind"] == CRD.name]
    yield from _acts_on([found for crd in crds for found in ownership.foreign(stored_kind(crd))])
    yield from bystanders(ownership, subject, build)
    if replaced := [each for each in present if not ownership.is_ours(each)]:
        yield f"it would replace {named(replaced)}"
    if hooks := _webhooks_for(ownership, [each for each in build.manifests if each["kind"] == CRD.name]):
        yield f"its objects would be sent to {named(hooks)}"
    # One of ours is only what a killed run left.
    if missing := [
        name for name in build.expects if not (crd := api.get(CRD, name)) or ownership.is_ours(crd)
    ]:
        yield f"it is not installed: there is no CRD {', '.join(missing)}"
    if build.programs and (part := subject.rival_lease):
        leases = api.items(LEASE, "kube-system")
        if rivals := [each for each in leases if part in each["metadata"]["name"]]:
            yield f"a controller that does the same job would act on its objects, going by {named(rivals)}"


def bystanders(ownership: Ownership, subject: Subject, build: Build) -> Iterator[str]:
    """The part of the survey that is repeated before each scenario, as such objects come and go."""
    acts_on = subject.acts_on if build.programs else {}
    yield from _acts_on(
        [each for kind, matters in acts_on.items() for each in ownership.foreign(kind) if matters(each)]
    )


def _acts_on(objects: list[Json]) -> Iterator[str]:
    if objects:
        yield f"it would act on {named(objects)}, which lastrites did not make"


def replacements(api: Api, build: Build) -> Iterator[str]:
    """Once an earlier run's leftovers have gone, whatever had to stay is in someone's use."""
    if present := [found for each in build.manifests if (found := _namesake(api, each))]:
        yield f"it would replace {named(present)}, which someone else now uses"


def _namesake(api: Api, manifest: Json) -> Json | None:
    with tolerating(404):
        return api.get(api.kind_of(manifest), *name_and_namespace(manifest))
    return None


def _webhooks_for(ownership: Ownership, crds: list[Json]) -> list[Json]:
    """Those that name the CRDs' kinds. A policy engine's, which match every group, are no objection."""
    kinds = [stored_kind(crd) for crd in crds]

    def concerns(rule: Json) -> bool:
        resources = {each.partition("/")[0] for each in rule.get("resources", [])}
        return any(
            kind.group in rule.get("apiGroups", []) and resources & {kind.plural, "*"} for kind in kinds
        )

    return [
        each
        for configuration in (WEBHOOK_CONFIGURATIONS if kinds else ())
        for each in ownership.foreign(configuration)
        if any(concerns(rule) for hook in each.get("webhooks", []) for rule in hook.get("rules", []))
    ]
