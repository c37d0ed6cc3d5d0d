"""Every write to a cluster that we did not start: entered in the ledger, or refused as not ours to make."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from urllib.parse import unquote

from yarl import URL

from lastrites.environment.existing import registrations
from lastrites.environment.existing.ledger import Ledger, is_tracked
from lastrites.environment.existing.ownership import Ownership, named
from lastrites.environment.existing.preconditions import bound
from lastrites.kube.api import Api, tolerating
from lastrites.kube.kinds import NAMESPACE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, Json, Kind, dig
from lastrites.kube.removal import items_if_served
from lastrites.proxy.bodies import read, summarize
from lastrites.proxy.fence import FENCED, AnyAnswer, Attempt, Fenced
from lastrites.proxy.requests import TUNNELS, Request, parse

Send = Callable[[Attempt], AnyAnswer]

_REMEDY = "If nobody depends on this cluster, --disposable allows that"
# Leases are for electing a leader, and the Events of cluster-scoped objects go to `default`.
_MADE_ANYWHERE = ("leases", "events")
_CLAIMING = ("persistentvolumeclaims", "statefulsets")
_STALE = (409, 422)  # what a failed precondition is answered with
_MOST_TRIES = 10


class LedgerFence:
    #: Nobody depends on the cluster: nothing is refused as someone else's, and the ledger is kept as ever.
    disposable = False
    #: Whose scenario is running.
    subject, subject_is_installed = "", False

    def __init__(self, api: Api, ledger: Ledger, ownership: Ownership) -> None:
        self._api, self._ledger, self._ownership = api, ledger, ownership
        self.homes: set[str] = set()  # the namespaces in which a subject's manifests run it
        self.changed: dict[str, Json] = {}  # other people's objects, by UID
        self.unrouted: dict[str, str] = {}  # by subject: without that server, it is not as it ships

    def carry(self, attempt: Attempt, send: Send[AnyAnswer], *, by_harness: bool = False) -> AnyAnswer:
        request, path = parse(attempt.method, attempt.url, attempt.body), attempt.url.partition("?")[0]
        if not request or any(each == ".." or "/" in each for each in map(unquote, path.split("/"))):
            self._refuse(f"{attempt.method} {path} names no object")
            return send(attempt)
        is_token = request.subresource == "token" and not by_harness
        if not (request.is_write or is_token):
            return send(attempt)
        if not self.disposable and (volumes := self._volumes_at_risk(attempt, request, send)):
            self._refuse(f"a claim of this {self._kind(request).name} could take {named(volumes)}")
        if self._ownership.is_scenarios(request.namespace):
            return send(attempt)
        if request.verb == "deletecollection":
            return self._delete_each(attempt, request, send)
        kind = self._kind(request)
        name = request.name or summarize(attempt.body).name
        found = self._api.get(kind, name, request.namespace) if name else None
        for _ in range(_MOST_TRIES):
            answer = self._write(attempt, replace(request, name=name), found, send, by_harness)
            if answer.status not in _STALE or not request.name:
                break
            seen, found = found, self._api.get(kind, name, request.namespace)
            if dig(seen, "metadata", "resourceVersion") == dig(found, "metadata", "resourceVersion"):
                break  # so it was not our precondition that failed
        return answer

    def _write(
        self, attempt: Attempt, request: Request, found: Json | None, send: Send[AnyAnswer], by_harness: bool
    ) -> AnyAnswer:
        """`found` is what has the name now."""
        creates = request.verb == "create" and not request.subresource
        if found and not creates and not self._ownership.is_ours(found):
            self._refuse(self._whose(found))
            answer = self._vetted(attempt, request, found, send, by_harness) or send(attempt)
            if answer.status < 300:
                self.changed[found["metadata"]["uid"]] = found
            return answer
        may_create = (creates or not found) and _may_create(attempt, request)
        if may_create and not by_harness:
            self._admit_creation(request)
        if found and request.verb == "delete":
            self._admit_deletion(found)
        if request.subresource in (*TUNNELS, "token"):
            return send(attempt)
        if not creates:
            attempt = self._bound(attempt, request, found)
        if refusal := self._vetted(attempt, request, None if creates else found, send, by_harness):
            return refusal
        if not (found or may_create) or (request.subresource == "status" and found and is_tracked(found)):
            return send(attempt)
        return self._entered(attempt, request, found, send, by_harness)

    def _entered(
        self, attempt: Attempt, request: Request, found: Json | None, send: Send[AnyAnswer], by_harness: bool
    ) -> AnyAnswer:
        creates = request.verb == "create" and not request.subresource
        before = None if creates else found
        name = "" if creates and found else request.name  # a name that is taken proves nothing later
        with self._ledger.writing(
            self._kind(request), request.namespace, name, before, attempt.manager
        ) as tell:
            answer = send(attempt)
            written = read(answer.data)
            if 400 <= answer.status < 500 or (not (found or creates) and answer.status == 200):
                tell(None)
            elif dig(written, "metadata", "uid") and request.verb != "delete" and not request.subresource:
                tell(written)
                if by_harness and not before:
                    self._ownership.note_made_by_harness(
                        written, subject_is_installed=self.subject_is_installed
                    )
        return answer

    def _vetted(
        self, attempt: Attempt, request: Request, found: Json | None, send: Send[AnyAnswer], by_harness: bool
    ) -> AnyAnswer | None:
        try:
            return None if by_harness else registrations.vet(attempt, request, found, send, self.disposable)
        except Fenced as refusal:
            self.unrouted[self.subject] = str(refusal)
            raise

    def _bound(self, attempt: Attempt, request: Request, found: Json | None) -> Attempt:
        try:
            return bound(attempt, request, found)
        except ValueError as error:
            self._refuse(f"the body of this {request.verb} of {request.resource} cannot be read: {error}")
        return attempt

    def _volumes_at_risk(self, attempt: Attempt, request: Request, send: Send[AnyAnswer]) -> list[Json]:
        """Kubernetes binds a claim to any volume that fits, and may wipe that when the claim goes."""
        if request.resource not in _CLAIMING or not _may_create(attempt, request):
            return []
        volumes = self._ownership.foreign(PERSISTENT_VOLUME)
        if not (free := [each for each in volumes if not dig(each, "spec", "claimRef", "uid")]):
            return []
        result = read(send(attempt.on_trial()).data)
        is_new = (
            result.get("kind") == PERSISTENT_VOLUME_CLAIM.name and dig(result, "status", "phase") != "Bound"
        )
        claims = [result] if is_new else dig(result, "spec", "volumeClaimTemplates") or []
        return [each for each in free if any(_may_bind(claim["spec"], each) for claim in claims)]

    def _delete_each(self, attempt: Attempt, request: Request, send: Send[AnyAnswer]) -> AnyAnswer:
        """Still as collections, of one object each, since that is what the caller has the right to delete."""
        if self.disposable:
            return send(attempt)
        query = URL(attempt.url, encoded=True).query
        selectors = {name: query[name] for name in ("labelSelector", "fieldSelector") if name in query}
        chosen = items_if_served(self._api, self._kind(request), request.namespace, **selectors)
        for each in chosen:
            if not self._ownership.is_ours(each):
                self._refuse(self._whose(each))
            self._admit_deletion(each)
        targets: Sequence[Json | None] = chosen
        for found in targets or [None]:
            name = dig(found, "metadata", "name") or "lastrites-nothing"
            single = self._bound(attempt.asking(fieldSelector=f"metadata.name={name}"), request, found)
            if (answer := send(single)).status >= 400:
                break
        return answer

    def _admit_creation(self, request: Request) -> None:
        namespace, what = request.namespace, f"{self._kind(request).name} {request.name}".strip()
        if request.resource.endswith("admissionpolicybindings"):
            self._refuse(f"{what} would judge other people's objects")
        if not namespace or namespace in self.homes or request.resource in _MADE_ANYWHERE or self.disposable:
            return
        home = self._api.get(NAMESPACE, namespace)
        if home and not self._ownership.is_ours(home):
            self._refuse(f"{what} would be made in the Namespace {namespace}, which is someone else's")

    def _admit_deletion(self, found: Json) -> None:
        if not self.disposable and (others := self._ownership.others_inside(found)):
            self._refuse(f"{named([found])} holds {named(others)}")

    def _whose(self, found: Json) -> str:
        if others := self._ownership.changed_by(found):
            return f"{named([found])} has since been changed by {', '.join(others)}"
        return f"{named([found])} is someone else's"

    def _refuse(self, reason: str) -> None:
        if not self.disposable:
            raise Fenced(f"{FENCED}, and {reason}. {_REMEDY}")

    def _kind(self, request: Request) -> Kind:
        with tolerating(404):
            return self._api.find_kind(request.api_version, request.resource)
        return Kind(request.api_version, request.resource, request.resource, bool(request.namespace))


def _may_create(attempt: Attempt, request: Request) -> bool:
    return not request.subresource and (
        request.verb in ("create", "update") or "apply" in attempt.content_type
    )


def _may_bind(claim: Json, volume: Json) -> bool:
    if claim.get("volumeName"):
        return bool(claim["volumeName"] == volume["metadata"]["name"])
    return claim.get("storageClassName") in (None, volume["spec"].get("storageClassName", ""))
