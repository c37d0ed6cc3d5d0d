"""An object that is deleted without its dependents must go, and they must not be tied to it again."""

from lastrites.contract.ending import Ending
from lastrites.contract.expectations import expect
from lastrites.contract.hardships import owned_by, ready_sample
from lastrites.contract.operator import Operator
from lastrites.contract.sample import Sample
from lastrites.errors import NotApplicable
from lastrites.facts.objects import is_live, owner_uids
from lastrites.facts.problems import OWNERS, Problem
from lastrites.scenario.objects import Object
from lastrites.scenario.steps import Steps

NEEDS = ()
CURE = "Once there is a deletionTimestamp, adopt nothing, and do not wait for what it no longer owns."


def perform(operator: Operator, step: Steps) -> None:
    sample = ready_sample(operator)
    if not (owned := owned_by(sample)):
        raise NotApplicable("the sample owns nothing that could be orphaned")

    with step("it is deleted with the orphan policy"):
        sample.delete(propagation="Orphan")

    ending = Ending(operator, sample)
    ending.sample_goes()

    with step("what it owned stays, and so does what it refers to"):
        operator.reconciles.await_idle()
        adopted = [each for orphan in owned for each in _adoption(sample, orphan)]
        expect(operator, f"what {sample} has orphaned is left without that owner", lambda: adopted)
        # A controller cannot always tell the policy, as the collector is quick to remove its sign.
        if lost := [str(each) for each in owned if not is_live(each.last_revision)]:
            operator.run.remarks.warn(f"{operator.name} deleted {', '.join(lost)} despite the orphan policy")
        ending.referents_survive()


def _adoption(sample: Sample, orphan: Object) -> list[Problem]:
    """If the owner was given back for good."""
    revisions = [each for each in sample.cluster.history.revisions(orphan.key) if each.uid == orphan.uid]
    owned = [sample.uid in owner_uids(each.object) for each in revisions]
    freed = [at for at in range(1, len(owned)) if owned[at - 1] and not owned[at]]
    if not (freed and owned[-1]):
        return []
    return [Problem("revived", orphan.key, (revisions[owned.index(True, freed[-1])],), OWNERS)]
