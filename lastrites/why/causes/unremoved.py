"""A finalizer that is still there, and an object that nobody has deleted."""

from functools import lru_cache

from lastrites.facts.certainty import Certainty
from lastrites.kube.kinds import POD
from lastrites.why.causes.controllers import Controller
from lastrites.why.causes.finalizers import (
    ATTACHER,
    FOREGROUND,
    ORPHAN,
    describe_finalizer,
    guards_use,
    known,
    warning,
)
from lastrites.why.causes.users import Unused
from lastrites.why.inventory import Inventory
from lastrites.why.items import ATTACHMENT, NUDGE, Item
from lastrites.why.reasons import ITSELF, Reason, Step, address_of, removal

_HOW_SURE = {Certainty.OBSERVED: "is", Certainty.LIKELY: "is probably", Certainty.GUESS: "may be"}


def unremoved(
    item: Item, finalizer: str, controller: Controller, *, is_said: bool, unused: Unused | None
) -> Reason:
    """`is_said` means that another reason tells of the controller's absence, and `unused` that of users."""
    return _unremoved(
        finalizer, describe_finalizer(item, finalizer), controller, is_said, unused, item.nudges
    )


@lru_cache
def _unremoved(
    finalizer: str,
    description: str,
    controller: Controller,
    is_said: bool,
    unused: Unused | None,
    nudges: int,
) -> Reason:
    steps = (*(controller.steps if controller.state == "running" else ()), warning(finalizer))
    if finalizer in (FOREGROUND, ORPHAN):
        text = f"the garbage collector has not removed the finalizer {finalizer}"
        return Reason("collector", text, Certainty.PASSING, steps)
    text = f"{description} has not been removed"
    if controller.state == "running":
        text += f". Its controller {_HOW_SURE[controller.certainty]} running: {controller.evidence}"
        if unused:
            text += f". It has nothing in the cluster left to wait for: {unused.text}"
            touch = ("annotate", ITSELF, f"{NUDGE}={nudges + 1}", "--overwrite")
            advice = (
                "Nudge its controller to look again, which is harmless. If that does nothing, restart it."
            )
            steps = (Step(advice, touch), *steps)
            if guards_use(finalizer):
                text = f"its controller has missed that the last user has gone: {text}"
                return Reason("unused", text, max(unused.certainty, controller.certainty), steps)
    elif controller.state == "unknown" and controller.evidence:
        text += f". Whether its controller runs is unknown: {controller.evidence}"
    elif controller.state == "gone" and not is_said:
        text += f". Its controller may not be running: {controller.evidence}"
    return Reason("finalizer", text, Certainty.UNKNOWN, steps)


def absent_controller(
    item: Item, finalizer: str, controller: Controller, inventory: Inventory, *, is_in_use: bool = False
) -> Reason:
    closing = item.namespace if inventory.is_closing(item.namespace) else ""
    return _absent_controller(finalizer, None if is_in_use else _index(item, finalizer), controller, closing)


def upgraded(item: Item, finalizer: str, change: str, first: tuple[Step, ...]) -> list[Reason]:
    """`first` are the harmless steps."""
    if known(finalizer).loss or _index(item, finalizer) is None:
        return []
    text = f"its controller may no longer know the finalizer {finalizer}: {change} since that was set"
    advice = (
        "See whether its release notes drop or rename the finalizer. If so, clean up by hand and remove it."
    )
    strip = removal((ITSELF,), f"/metadata/finalizers/{_index(item, finalizer)}", finalizer)
    return [Reason("upgraded", text, Certainty.GUESS, (*first, Step(advice, strip, safe=False)))]


def _index(item: Item, finalizer: str) -> int | None:
    own = [each for each in item.finalizers if each not in item.spec_finalizers]
    return own.index(finalizer) if finalizer in own else None


@lru_cache
def _absent_controller(finalizer: str, index: int | None, controller: Controller, closing: str) -> Reason:
    """`index` is where to remove it, if that is advised, and `closing` its namespace if that is going."""
    facts, steps = known(finalizer), controller.steps
    who = (
        facts.program if controller.name and facts.program else f"the controller of the finalizer {finalizer}"
    )
    if controller.state == "gone" and not steps:
        where = (
            f" If it lived in {closing}, which is terminating, put it in another namespace."
            if closing
            else ""
        )
        steps = (Step(f"Reinstall or start the controller, and let it finish.{where}"),)
        if not facts.loss and index is not None:
            strip = removal((ITSELF,), f"/metadata/finalizers/{index}", finalizer)
            text = "Only if it is gone for good, and you have cleaned up for it, remove the finalizer."
            steps += (Step(text, strip, safe=False),)
    text = f"{who} is {'failing' if controller.state == 'failing' else 'not running'}: {controller.evidence}"
    return Reason(
        f"controller-{controller.state}",
        text,
        controller.certainty,
        steps,
        source=controller.name or finalizer,
    )


@lru_cache
def not_deleted(*, is_explained: bool) -> Reason:
    step = Step("Look again in a minute. If it is still there, read the logs of kube-controller-manager.")
    return Reason(
        "not-deleted", "it has not been deleted", Certainty.PASSING, () if is_explained else (step,)
    )


def still_in_use(item: Item, kept: list[Item]) -> Reason:
    """Of a Pod, a claim or an attachment that keeps a terminating claim or volume."""
    delete = ("delete", *address_of(item))
    steps: tuple[Step, ...]
    what = ", ".join(map(str, kept))
    if item.type == ATTACHMENT:
        text = f"it still attaches {what} to the Node {item.node}"
        steps = (
            Step(f"Stop the Pods on {item.node} that use the volume, so that it is detached."),
            warning(ATTACHER),
        )
    elif item.kind != POD:
        text = f"it is bound to {what}"
        steps = (
            Step("Delete the claim, once you know that its data is not needed.", delete, safe=False),
            *map(warning, kept[0].finalizers),
        )
    else:
        text = f"it uses {what}"
        maker = next(
            (f" Scale {each} down first, or it makes another." for each in item.owners if each.controls), ""
        )
        step = (
            Step("It has finished, so delete it.", delete)
            if item.has_finished
            else Step(f"Delete the Pod, once you know that its work may stop.{maker}", delete, safe=False)
        )
        steps = (step, *map(warning, kept[0].finalizers))
    return Reason("not-deleted", f"{text}, and has not been deleted", steps=steps)
