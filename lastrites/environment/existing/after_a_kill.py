"""Takes a killed run's leftovers out of other people's way. The reaper runs this, with nobody watching.

It removes no more than it must, since whoever killed the run may be installing something over it just now.
"""

import sys
from contextlib import closing

from lastrites.environment.existing import claim
from lastrites.environment.existing.ledger import Ledger
from lastrites.environment.existing.leftovers import Leftovers
from lastrites.environment.existing.ownership import CLEANER, Ownership
from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig


def main(kubeconfig: str, killed_run: str) -> None:
    with closing(Api(load_kubeconfig(kubeconfig), CLEANER)) as api:
        ledger = Ledger(api)
        if claim.holder(api) in (killed_run, None):  # or else the ledger is by now another run's
            leftovers = Leftovers(api, ledger, Ownership(api, ledger))
            leftovers.withdraw_servers()
            leftovers.withdraw_stand_ins()
            leftovers.release_finalizers()


if __name__ == "__main__":
    main(*sys.argv[1:])
