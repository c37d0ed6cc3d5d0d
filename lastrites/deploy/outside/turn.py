"""One scenario's turn with the fakes and the inventory, which all runs on this machine share."""

import hashlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from lastrites import timeouts
from lastrites.deploy.outside.fakes import Fakes
from lastrites.deploy.outside.inventory import Inventory
from lastrites.deploy.outside.listing import listing
from lastrites.deploy.outside.reach import fake_ports, is_isolated
from lastrites.errors import LastritesError
from lastrites.host import cache
from lastrites.host.files import write_atomically
from lastrites.scenario.run import ScenarioRun
from lastrites.text import some


def take_turn(run: ScenarioRun) -> Inventory | None:
    """Before the subject starts. It lasts until the subject has stopped."""
    outside, programs = run.build.outside, run.build.programs
    ports = {port for each in programs for port in fake_ports(each)}
    if not (outside.inventory or outside.fakes):
        return None
    name = f"outside/{_digest(outside.inventory or ' '.join(outside.fakes))}"
    for each in (*(f"outside/{port}" for port in sorted(ports)), name):
        run.lifetime.enter_context(cache.locked(each, "using the same fake or inventory"))
    if outside.fakes:
        fakes = run.lifetime.enter_context(closing(Fakes(outside.fakes, outside.folder, ports)))
        run.waiter.health_checks.append(fakes.check)
    if not outside.inventory:
        return None
    read = partial(listing, outside.inventory, outside.folder)
    if outside.fakes:
        _await_an_answer(read, fakes)
    memo = cache.entry(f"{name}.left")
    left = set(memo.read_text().split() if memo.exists() else ())
    delay = 2 * run.liveness.retry_seconds if programs and all(map(is_isolated, programs)) else None
    inventory = Inventory(read, run.history, lambda line: _digest(line) in left, delay)

    def finish() -> None:
        inventory.close()
        with suppress(LastritesError):  # the verdict has said so, or does not depend on it
            inventory.catch_up()
        ours = {line: each for line, each in inventory.things.listed.items() if each.origin != "before"}
        write_atomically(memo, "\n".join(map(_digest, ours)))
        new = [line for line, each in ours.items() if each.origin == "new" and not each.is_going]
        if new and not outside.fakes:
            run.remarks.warn(f"left outside by {run.subject.name}: {some(new)}")

    run.lifetime.callback(finish)
    run.waiter.health_checks.append(inventory.interrupt)
    run.clusters.catch_up_outside = inventory.catch_up
    run.clusters.recorder().before_release = inventory.catch_up_with_calls
    return inventory


def _await_an_answer(read: Callable[[], object], fakes: Fakes) -> None:
    """A server may listen before it is ready."""
    failures: list[LastritesError] = []

    def answers() -> bool:
        fakes.check()
        try:
            read()
        except LastritesError as failure:
            failures[:] = [failure]
            return False
        return True

    timeouts.poll(answers, timeouts.ASSERTION, lambda: str(failures[0]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
