"""What the operator makes outside Kubernetes. What was not seen there is not passed."""

from collections.abc import Sequence

from lastrites.contract.sample import Sample
from lastrites.deploy.outside.reach import fake_ports, is_isolated
from lastrites.deploy.outside.turn import take_turn
from lastrites.errors import LastritesError
from lastrites.facts.outside import calls, refused_work, writes
from lastrites.facts.problems import Problem
from lastrites.history.entries import Call, Key
from lastrites.kube.kinds import CRD
from lastrites.names import OUTSIDE
from lastrites.results.outside import refusal
from lastrites.scenario.run import ScenarioRun
from lastrites.subject import Build, Program
from lastrites.text import some

_KEEPS = f'If all that it does there may outlive a sample, add: keeps = ["{OUTSIDE}"] (--keeps {OUTSIDE})'
_REMEDY = (
    'Add a command that prints a line for each thing that exists there: inventory = "COMMAND" '
    f"(--inventory COMMAND)\n{_KEEPS}"
)


class OutsideWork:
    """It is made before the operator starts."""

    def __init__(self, run: ScenarioRun) -> None:
        self._run, self._history, programs = run, run.history, run.build.programs
        self._unseen = next(filter(None, map(_why_unseen, programs)), "")
        self.inventory = take_turn(run)
        self.is_judged = OUTSIDE not in run.subject.keeps

    def things_of(self, sample: Sample, moment: int) -> set[Key]:
        return {each.key for each in sample.dependents_at(moment) if each.key.cluster == OUTSIDE}

    def may_be_going(self, left: Sequence[Problem], samples: Sequence[Sample]) -> bool:
        """A service may list a thing for a while after it has accepted the delete."""
        since = min((each.undisturbed or (each.since,))[0] for each in samples)
        has_asked = bool(self._unseen or writes(self._history.entries[since:]))
        return has_asked and any(each.key.cluster == OUTSIDE for each in left)

    def harm(self) -> list[Problem]:
        lost = list(self.inventory.things.lost.values()) if self.inventory else []
        return [Problem("harmed", each.key, (each,)) for each in lost]

    def refuse_a_blind_pass(self, samples: Sequence[Sample]) -> None:
        run, name, entries = self._run, self._run.subject.name, self._history.entries[:]
        refused = {each.about: each for each in calls(entries) if each.phase == "refused"}
        is_in_doubt = refused and samples and self.is_judged
        work = refused_work(self._history, samples[0].since, _settings(run.build)) if is_in_doubt else []
        for each in refused.values() if not work else ():
            run.remarks.warn(refusal(self._history, each))
        if not self.is_judged:
            return
        if work:
            found = (refusal(self._history, each) for each in {it.about: it for it in work}.values())
            raise _cannot_judge(f"what {name} would have made outside Kubernetes", *found, _KEEPS)
        if self.inventory:
            self._refuse_a_blind_inventory(samples)
        elif self._unseen:
            raise _cannot_judge(f"what {name} leaves outside Kubernetes", self._unseen, _REMEDY)
        elif made := writes(entries):
            raise _cannot_judge(f"what {name} leaves outside Kubernetes", _shown(made), _REMEDY)

    def _refuse_a_blind_inventory(self, samples: Sequence[Sample]) -> None:
        """One that looks at the wrong account or region would pass anything."""
        assert self.inventory
        self.inventory.check()
        things, entries = self.inventory.things, self._history.entries
        served = [
            it for each in samples if each.undisturbed for it in entries[each.since : each.undisturbed[0]]
        ]
        if things.has_shown_any:
            return
        if made := [each for each in writes(served) if each.code < 400]:
            left = [line for line, each in things.listed.items() if each.origin == "left"]
            remedy = "Have the command list what those calls make, one thing a line"
            if left:
                remedy += (
                    f"\nIt may have taken over what an earlier check left: {some(left)}. "
                    "Remove that from the fake, or write {name} into the name that the sample gives it"
                )
            raise _cannot_judge("with an inventory that showed nothing new", _shown(made), remedy, _KEEPS)
        self._run.remarks.untested.append(
            "the inventory showed nothing new: give a --sample that works outside"
        )


def _settings(build: Build) -> str:
    programs = [(each.command, each.env) for each in build.programs]
    manifests = [each for each in (*build.manifests, *build.samples) if each["kind"] != CRD.name]
    return repr([programs, build.flags, manifests])


def _cannot_judge(what: str, *lines: str) -> LastritesError:
    return LastritesError("\n".join([f"cannot judge {what}", *lines]))


def _shown(made: Sequence[Call]) -> str:
    if readable := [each for each in made if each.effect == "write"]:
        return f"it wrote: {some(each.request for each in readable)}"
    return f"it spoke a protocol that lastrites cannot read to {some(each.about.name for each in made)}"


def _why_unseen(program: Program) -> str:
    """If it is said to call something, from a network that is not its own."""
    if program.deployment and program.sandbox.open_ports is True:
        return "with --open-network, none of its calls is seen"
    if fake_ports(program) and not is_isolated(program):
        return "none of its calls is seen, as only manifests and the sandbox give it a network of its own"
    return ""
