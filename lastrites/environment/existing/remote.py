"""A cluster that lastrites reaches by a kubeconfig, and must leave as it found it."""

import re
import shlex
from pathlib import Path

from lastrites.environment.control_plane import server_version
from lastrites.environment.existing.claim import Claim
from lastrites.environment.existing.leftovers import StillInUse, remove_ours
from lastrites.environment.ownership import named
from lastrites.errors import BadInput, LastritesError
from lastrites.host import progress
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import NAMESPACE, Json
from lastrites.text import printable


class RemoteCluster:
    """The constructor only reads."""

    #: Where its API server reaches this machine.
    webhook_host = "127.0.0.1"
    #: Nobody depends on it, so it may have fake Nodes beside its real ones.
    disposable = False
    #: It will be deleted, so nothing need be removed from it.
    will_be_deleted = False

    def __init__(self, kubeconfig: Path, scratch: Path) -> None:
        self.kubeconfig = kubeconfig
        self.connection = load_kubeconfig(kubeconfig, scratch=scratch)
        self.api = Api(self.connection)
        self._claim: Claim | None = None
        try:
            self.version = server_version(self.api)
            self.system_namespace = self.api.request("GET", NAMESPACE.path(name="kube-system"))
        except Refused as refusal:
            if refusal.code not in (401, 403):
                raise
            raise BadInput(
                f"the credentials in {kubeconfig} are missing, wrong or not an administrator's: {refusal}"
            ) from None
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"the server in {kubeconfig} does not answer as Kubernetes does") from None

    def __str__(self) -> str:
        return "the cluster at " + re.sub(r"//[^/]*@", "//", self.connection.server)

    def claim(self) -> None:
        """Take the cluster for this run. This is the first write."""
        self._claim = Claim(self.api)

    def check(self) -> None:
        if self._claim:
            self._claim.check()

    def remove_leftovers(self) -> list[Json]:
        assert self._claim
        self._claim.check()
        return remove_ours(self.api)

    def move_in(self) -> None:
        self.claim()
        try:
            if left := self.remove_leftovers():
                progress.say(printable(f"removed what an earlier run left in {self}: {named(left)}"))
        except StillInUse as notice:  # the survey has shown that this run's subjects are not concerned
            progress.say(printable(str(notice)))

    def close(self) -> None:
        """Remove what this run made, and let the cluster go."""
        try:
            if self._claim and not self.will_be_deleted:
                with progress.working(f"cleaning up {self}"):
                    self.remove_leftovers()
        except StillInUse as notice:
            progress.say(printable(str(notice)))
        except LastritesError as error:
            command = shlex.join(["lastrites", "clean", "--kubeconfig", str(self.kubeconfig)])
            raise LastritesError(f"{error}. The next run tries again, and so does: {command}") from None
        finally:
            self.release()

    def release(self) -> None:
        claim, self._claim = self._claim, None
        if claim:
            claim.release()
        self.api.close()
