"""A Lease that keeps a cluster to one run: two runs' subjects would act on each other's objects."""

import contextlib
import threading
from datetime import UTC, datetime

from lastrites.environment.existing.ledger import label_of
from lastrites.errors import LastritesError
from lastrites.host import identity
from lastrites.kube.api import Api, Refused, Unreachable
from lastrites.kube.kinds import Json, dig
from lastrites.kube.leases import LEASE, micro_time
from lastrites.names import OWNER_LABEL, SET_UP

_NAME, _NAMESPACE = "lastrites", "default"
_LASTS_SECONDS, _RENEW_SECONDS = 60, 10


class Claim:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._released, self._lost = threading.Event(), False
        old = api.get(LEASE, _NAME, _NAMESPACE)
        if old:
            _check_abandoned(old)
        metadata = {"namespace": _NAMESPACE, "labels": {OWNER_LABEL: SET_UP}}
        self._spec = {"holderIdentity": identity.process_name(), "leaseDurationSeconds": _LASTS_SECONDS}
        lease = LEASE.manifest(_NAME, old["metadata"] if old else metadata, spec=self._renewed_spec())
        try:
            self._uid = (api.update(lease) if old else api.create(lease))["metadata"]["uid"]
        except Refused as refusal:
            if refusal.code != 409:
                raise
            raise LastritesError("another run of lastrites has just begun to use this cluster") from None
        self._renewer = threading.Thread(target=self._renew, name="renew the claim", daemon=True)
        self._renewer.start()

    def check(self) -> None:
        """Raise if this run stood still for so long that another has taken over."""
        if self._lost:
            raise LastritesError("another run of lastrites has taken this cluster over")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        if not self._lost:
            with contextlib.suppress(Refused, Unreachable):  # it expires by itself
                self._api.delete(LEASE, _NAME, _NAMESPACE, preconditions={"uid": self._uid})

    def _renewed_spec(self) -> Json:
        return self._spec | {"renewTime": micro_time()}

    def _renew(self) -> None:
        while not self._lost and not self._released.wait(_RENEW_SECONDS):
            with contextlib.suppress(Refused, Unreachable):  # there is time for several more attempts
                lease = self._api.get(LEASE, _NAME, _NAMESPACE)
                if lease and lease["spec"].get("holderIdentity") == self._spec["holderIdentity"]:
                    self._api.update(lease | {"spec": self._renewed_spec()})
                else:
                    self._lost = True


def holder(api: Api) -> str | None:
    found: str | None = dig(api.get(LEASE, _NAME, _NAMESPACE), "spec", "holderIdentity")
    return found


def _check_abandoned(lease: Json) -> None:
    if not label_of(lease):
        raise LastritesError(
            f"lastrites needs the name of the Lease {_NAMESPACE}/{_NAME}, which it did not make"
        )
    age = (datetime.now(UTC) - datetime.fromisoformat(lease["spec"]["renewTime"])).total_seconds()
    if age < _LASTS_SECONDS and not identity.has_ended(lease["spec"]["holderIdentity"]):
        raise LastritesError(
            f"another run of lastrites is using this cluster: it holds the Lease {_NAMESPACE}/{_NAME}. "
            f"If that run was killed, its claim ends in {_LASTS_SECONDS - age:.0f} s"
        )
