"""A scenario's share of one cluster: a namespace of its own, and the cluster-scoped objects that it makes."""

from collections.abc import Iterable

from lastrites.history.entries import Write
from lastrites.kube.kinds import NAMESPACE, Json, Kind
from lastrites.proxy.faults import Fault, Target
from lastrites.scenario.access import Test
from lastrites.scenario.objects import Object
from lastrites.scenario.races import Races


class Cluster(Races):
    def create(self, manifest: Json, *, namespace: str | None = None) -> Object:
        """Create the object, in the scenario's namespace unless another is given."""
        return self.create_all([manifest], namespace=namespace)[0]

    def create_all(self, manifests: Iterable[Json], *, namespace: str | None = None) -> list[Object]:
        made = []
        for manifest in manifests:
            kind = self.recorder.watch(self.api.kind_of(manifest), namespace)
            self.redactor.learn(manifest)
            found = self.api.create(self.claimed(kind, manifest, namespace))
            name, uid = found["metadata"]["name"], found["metadata"]["uid"]
            made.append((Object(self, kind, name, uid, namespace), found))
        for handle, found in made:
            self.saw(handle.key, found)
        return [handle for handle, _ in made]

    def object(self, kind: Kind, name: str, *, namespace: str | None = None) -> Object:
        """Whichever object has this name, now or later."""
        return Object(self, kind, name, namespace=namespace)

    def own_namespace(self) -> Object:
        return self.object(NAMESPACE, self.namespace)

    def objects(self, kind: Kind, where: Test = lambda found: True) -> list[Object]:
        """The scenario's objects of this kind that exist now."""
        return [Object.at(self, each) for each in self.present(kind, where)]

    def refuse(self, verbs: str | tuple[str, ...], *kinds: Kind) -> Fault:
        """Have the proxy fail the subject's writes of these verbs to these kinds, until released."""
        verbs = (verbs,) if isinstance(verbs, str) else verbs
        if unknown := set(verbs) - {"create", "update", "patch", "delete", "deletecollection"}:
            raise ValueError(f"not a verb that writes: {', '.join(sorted(unknown))}")
        if not kinds:
            raise ValueError("name the kinds whose writes are to be refused")
        self.run.needs_own_subject("refuse the subject's writes")
        served = [self.api.find_kind(kind.api_version, kind.name) for kind in kinds]
        resources = {(self.plane.name, kind.group, kind.plural) for kind in served}

        def matches(target: Target) -> bool:
            if (
                not isinstance(target, Write)
                or (target.cluster, target.group, target.resource) not in resources
                # A client that the scenario starts itself is refused too, whatever the subject.
                or (target.actor in self.plane.builtin_actors and not self.is_by_the_subject(target))
            ):
                return False
            return target.verb in verbs or ("create" in verbs and self._creates(target))

        description = f"refuse {' and '.join(verbs)} of {' and '.join(kind.plural for kind in served)}"
        return self.run.faults.inject(description, "fail", matches, times=None)

    def _creates(self, write: Write) -> bool:
        """An apply or a PUT creates what is not there."""
        revisions = self.history.revisions(write.key)
        return write.may_create and (not revisions or revisions[-1].deleted)
