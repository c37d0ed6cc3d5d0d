"""A cluster that lastrites reaches by a kubeconfig, and must leave as it found it."""

import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from lastrites.environment.control_plane import server_version
from lastrites.environment.existing.claim import Claim
from lastrites.environment.existing.fence import LedgerFence
from lastrites.environment.existing.ledger import Ledger
from lastrites.environment.existing.leftovers import Leftovers, Outcome
from lastrites.environment.existing.ownership import CLEANER, Ownership, named
from lastrites.errors import BadInput, LastritesError
from lastrites.host import identity, progress, reaper
from lastrites.kube.api import Api, Refused
from lastrites.kube.connection import load_kubeconfig
from lastrites.kube.kinds import NAMESPACE
from lastrites.text import printable


class RemoteCluster:
    """The constructor only reads."""

    #: Where its API server reaches this machine.
    webhook_host = "127.0.0.1"
    #: It will be deleted, so nothing need be removed from it.
    will_be_deleted = False

    def __init__(self, kubeconfig: Path, scratch: Path) -> None:
        self.kubeconfig = kubeconfig
        self.connection = load_kubeconfig(kubeconfig, scratch=scratch)
        self.api = Api(self.connection, CLEANER)  # not fenced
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
        self._ledger = Ledger(self.api)
        self.ownership = Ownership(self.api, self._ledger)
        self.fence = LedgerFence(self.api, self._ledger, self.ownership)
        self._after_a_kill = (
            *(sys.executable, "-P", "-m", "lastrites.environment.existing.after_a_kill"),
            *(str(kubeconfig.absolute()), identity.process_name()),
        )

    def __str__(self) -> str:
        return "the cluster at " + re.sub(r"//[^/]*@", "//", self.connection.server)

    def claim(self) -> None:
        """Take the cluster for this run. This is the first write."""
        self._claim = Claim(self.api)
        self._ledger.open()

    def check(self) -> None:
        if self._claim:
            self._claim.check()

    def remove_leftovers(self) -> Outcome:
        assert self._claim
        self._claim.check()
        return Leftovers(self.api, self._ledger, self.ownership).remove()

    def move_in(self) -> Outcome:
        self.claim()
        outcome = self.remove_leftovers()
        if outcome.removed:
            progress.say(printable(f"removed what an earlier run left in {self}: {named(outcome.removed)}"))
        for notice in outcome.notices:
            progress.say(printable(notice))
        return outcome

    def prepare_for_a_kill(self) -> None:
        if not self.will_be_deleted:
            reaper.run_at_exit(*self._after_a_kill)

    def close(self) -> None:
        """Remove what this run made, and let the cluster go."""
        try:
            if self._claim and not self.will_be_deleted:
                with progress.working(f"cleaning up {self}"):
                    for notice in self.remove_leftovers().notices:
                        progress.say(printable(notice))
                if changed := self.fence.changed.values():
                    progress.say(printable(f"changed by this run, and left as not ours: {named(changed)}"))
                reaper.forget_command(*self._after_a_kill)
        except LastritesError as error:
            command = shlex.join(["lastrites", "clean", "--kubeconfig", str(self.kubeconfig)])
            raise LastritesError(f"{error}. The next run tries again, and so does: {command}") from None
        finally:
            self.release()

    def release(self) -> None:
        claim, self._claim = self._claim, None
        if claim:
            with suppress(LastritesError):  # it is empty, and the next run takes it over
                claim.check()
                self._ledger.close()
            claim.release()
        self.api.close()
