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
from lastrites.kube.kinds import NAMESPACE, Json, Kind, dig
from lastrites.kube.removal import items_if_served
from lastrites.proxy.bodies import read, summarize
from lastrites.proxy.fence import FENCED, AnyAnswer, Attempt, Fenced
from lastrites.proxy.requests import TUNNELS, Request, parse

Send = Callable[[Attempt], AnyAnswer]

_REMEDY = "If nobody depends on this cluster, --disposable allows that"
# Leases are for electing a leader, and the Events of cluster-scoped objects go to `default`.
_MADE_ANYWHERE = ("leases", "events")
_STALE = (409, 422)  # what a failed precondition is answered with
_MOST_TRIES = 10


class LedgerFence:
    #: Nobody depends on the cluster: nothing is refused as someone else's, and the ledger is kept as ever.
    disposable = False
    subject_is_installed = False

    def __init__(self, api: Api, ledger: Ledger, ownership: Ownership) -> None:
        self._api, self._ledger, self._ownership = api, ledger, ownership
        self.homes: set[str] = set()  # the namespaces in which a subject's manifests run it

    def carry(self, attempt: Attempt, send: Send[AnyAnswer], *, by_harness: bool = False) -> AnyAnswer:
        request, path = parse(attempt.method, attempt.url, attempt.body), attempt.url.partition("?")[0]
        if not request or any(each == ".." or "/" in each for each in map(unquote, path.split("/"))):
            self._refuse(f"{attempt.method} {path} names no object")
            return send(attempt)
        is_token = request.subresource == "token" and not by_harness
        if not (request.is_write or is_token) or self._ownership.is_scenarios(request.namespace):
            return send(attempt)
        if request.verb == "deletecollection":
            return self._delete_each(attempt, request, send)
        kind = self._kind(request)
        name = request.name or summarize(attempt.body).name
        found = self._api.get(kind, name, request.namespace) if name else None
        for _ in range(_MOST_TRIES):
            answer = self._write(attempt, replace(request, name=name), found, send, by_harness=by_harness)
            if answer.status not in _STALE or not request.name:
                break
            seen, found = found, self._api.get(kind, name, request.namespace)
            if dig(seen, "metadata", "resourceVersion") == dig(found, "metadata", "resourceVersion"):
                break  # so it was not our precondition that failed
        return answer

    def _write(
        self,
        attempt: Attempt,
        request: Request,
        found: Json | None,
        send: Send[AnyAnswer],
        *,
        by_harness: bool,
    ) -> AnyAnswer:
        creates = request.verb == "create" and not request.subresource
        may_create = not request.subresource and (
            request.verb in ("create", "update") or "apply" in attempt.content_type
        )
        if found and not creates:
            if not self._ownership.is_ours(found):
                self._refuse(self._whose(found))
                return send(attempt)
            if (
                request.verb == "delete"
                and not self.disposable
                and (others := self._ownership.others_inside(found))
            ):
                self._refuse(f"{named([found])} holds {named(others)}")
        elif may_create and not by_harness:
            self._admit_creation(request)
        if request.subresource in (*TUNNELS, "token"):
            return send(attempt)
        if not creates:
            try:
                attempt = bound(attempt, request, found)
            except ValueError as error:
                self._refuse(f"the body of this {request.verb} of {request.name} cannot be read: {error}")
        if not by_harness and (refusal := registrations.vet(attempt, request, found, send, self.disposable)):
            return refusal
        if not (found or may_create) or (request.subresource == "status" and found and is_tracked(found)):
            return send(attempt)
        before = None if creates else found
        name = "" if creates and found else request.name  # a name that is taken proves nothing later
        with self._ledger.writing(self._kind(request), request.namespace, name, before) as tell:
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
            if others := self._ownership.others_inside(each):
                self._refuse(f"{named([each])} holds {named(others)}")
        targets: Sequence[Json | None] = chosen
        for found in targets or [None]:
            name = dig(found, "metadata", "name") or "lastrites-nothing"
            try:
                single = bound(attempt.asking(fieldSelector=f"metadata.name={name}"), request, found)
            except ValueError as error:
                raise Fenced(f"{FENCED}: the options of this delete cannot be read: {error}") from None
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
