"""Writes that the API server refuses, or is bound to refuse."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lastrites.facts.certainty import Certainty
from lastrites.why.causes.admission import Admission, Interceptor
from lastrites.why.causes.conversion import Conversion
from lastrites.why.causes.reports import TOO_LATE_TO_ADD
from lastrites.why.inventory import Inventory
from lastrites.why.items import Item
from lastrites.why.reasons import Reason, Step, address_of
from lastrites.why.writes import Answer, Write

_NAMED = re.compile(
    r"""(?:calling|admission) webhook \\?"(?P<webhook>[^"\\]+)"""
    r"""|AdmissionPolicy '(?P<policy>[^']+)'(?: with binding '(?P<binding>[^']+)')?"""
)
_MOST_NAMED = 3


class Refusals:
    def __init__(self, inventory: Inventory, admission: Admission, conversion: Conversion) -> None:
        self._inventory, self._admission, self._conversion = inventory, admission, conversion

    def of(self, item: Item, writes: list[Write]) -> Iterator[Reason]:
        """What was answered counts for more than what can be foreseen."""
        answers = self._inventory.answers
        for each in dict.fromkeys([item, *(write.item for write in writes)]) if answers else ():
            write = next((write for write in writes if write.item is each), Write(each, "a write"))
            yield from (self._explain(answer, write) for answer in answers.get(each, ()) if answer.is_refusal)
        for write in writes:
            yield from self._foreseen(write, was_tried=write.item in answers)

    def suspects(self, writes: list[Write]) -> str:
        """Those that look well, and could refuse all the same."""
        return _some(
            [
                each
                for write in writes
                for each in self._admission.before(write)
                if each.can_deny and not self._admission.trouble(each, write.item)
            ]
        )

    def named_in(self, message: str, item: Item, writes: list[Write]) -> Iterator[Reason]:
        """The webhooks and policies that an error message blames, as far as they are still there."""
        for interceptor in self._blamed(message, writes):
            if trouble := self._admission.trouble(interceptor, item):
                yield self._reason(interceptor, item, f"{interceptor.title} fails: {trouble.text}")
            else:
                yield self._reason(interceptor, item, f"{interceptor.title} has refused a request: {message}")
        yield from self._conversion.named_in(message)

    def _foreseen(self, write: Write, *, was_tried: bool) -> Iterator[Reason]:
        for interceptor, certain in self._admission.before(write).items():
            if was_tried and not interceptor.depends_on_user:
                continue
            if interceptor.fails_closed and (trouble := self._admission.trouble(interceptor, write.item)):
                text = f"{interceptor.title} blocks {write.purpose}: {trouble.text}"
                caveat = "" if certain else ". Its conditions may exempt this write"
                reason = self._reason(interceptor, write.item, text + caveat)
                yield reason if certain else replace(reason, certainty=Certainty.LIKELY)
        yield from self._conversion.before(write)

    def _explain(self, answer: Answer, write: Write) -> Reason:
        # After the first line comes a diff of the spec, which may hold secrets.
        message = answer.message.partition("\n")[0] if answer.code == 422 else answer.message
        what = f"{answer.actor}'s {answer.request}" if answer.actor else f"a dry run of {answer.request}"
        if answer.code < 400:
            return self._mutated(write, f"{what} was undone: {message}")
        quote = f"{what} was refused ({answer.code}): {message}"
        reason = self._explain_message(answer, write, quote)
        reason = replace(reason, source=reason.source or message.replace(f'"{write.item.name}"', ""))
        return reason if answer.concerns_it else replace(reason, certainty=Certainty.LIKELY)

    def _explain_message(self, answer: Answer, write: Write, quote: str) -> Reason:
        item = write.item
        for interceptor in self._blamed(answer.message, [write]):
            trouble = self._admission.trouble(interceptor, item)
            state = f": {trouble.text}" if trouble else ""
            reason = self._reason(interceptor, item, f"{interceptor.title} is in the way{state}; {quote}")
            if interceptor.depends_on_user and not answer.actor:
                caveat = ". It looks at who asks, so try the controller's identity with --as"
                return replace(reason, finding=reason.finding + caveat, certainty=Certainty.GUESS)
            return reason
        for reason in self._conversion.named_in(answer.message):
            return replace(reason, finding=f"{reason.finding}; {quote}")
        if named := _NAMED.search(answer.message):
            code = "webhook" if named["webhook"] else "policy"
            return Reason(
                code,
                quote,
                steps=(Step(f"Have the {code} {named[code]} mended or removed."),),
                source=named[code],
            )
        if answer.code != 422:
            advice = (
                "Grant it that permission." if "cannot " in answer.message else "Mend what the refusal names."
            )
            return Reason("refused", quote, steps=(Step(advice),))
        return self._invalid(write, answer, quote)

    def _invalid(self, write: Write, answer: Answer, quote: str) -> Reason:
        """The API server does not say whether the stored object is invalid, or a mutation makes it so."""
        mutators = self._mutators(write)
        # What is stored of a built-in kind stays valid.
        if mutators and (write.item.is_built_in or TOO_LATE_TO_ADD in answer.message):
            return self._mutated(write, quote)
        mend = Step(
            "Mend the field that the refusal names, or relax its rule.", ("edit", *address_of(write.item))
        )
        if not mutators:
            return Reason("invalid", quote, steps=(mend,))
        text = f"{quote}. If it is valid as stored, the fault is with {_some(mutators)}, which can change it"
        return Reason("invalid", text, steps=(mend, *self._mutated(write, quote).steps))

    def _mutated(self, write: Write, quote: str) -> Reason:
        mutators = self._mutators(write)
        culprit = ("one of " if len(mutators) > 1 else "") + (
            _some(mutators) or "a mutating webhook or policy"
        )
        text = f"{culprit} can change the object on each update, which is probably why {quote}"
        steps = tuple(step for each in mutators[:_MOST_NAMED] for step in self._steps(each, write.item))
        return Reason(mutators[0].code if mutators else "webhook", text, steps=steps, source=culprit)

    def _mutators(self, write: Write) -> list[Interceptor]:
        found = self._admission.before(write)
        return [each for each in found if each.mutates and not self._admission.trouble(each, write.item)]

    def _blamed(self, message: str, writes: list[Write]) -> Iterator[Interceptor]:
        for webhook, policy, binding in dict.fromkeys(_NAMED.findall(message)):
            named = [
                each
                for each in self._admission.interceptors
                if (each.code, each.name) in (("webhook", webhook), ("policy", policy))
                and (not binding or (each.binding or {}).get("name") == binding)
            ]
            # Two configurations may each have a webhook of that name.
            in_the_way = [
                each for each in named if any(each in self._admission.before(write) for write in writes)
            ]
            yield from in_the_way or named

    def _reason(self, interceptor: Interceptor, item: Item, text: str) -> Reason:
        return Reason(interceptor.code, text, steps=self._steps(interceptor, item), source=interceptor.title)

    def _steps(self, interceptor: Interceptor, item: Item) -> tuple[Step, ...]:
        trouble = self._admission.trouble(interceptor, item)
        look = ("get", *interceptor.holder, "-o", "yaml")
        first = (
            trouble.repair if trouble else Step(f"Make {interceptor.title} let terminating objects be.", look)
        )
        what = "the webhook" if interceptor.code == "webhook" else "the policy's binding"
        text = f"Or remove {what}, once you know that nothing relies on what it enforces."
        return first, Step(text, interceptor.removal, safe=False)


def _some(interceptors: list[Interceptor]) -> str:
    titles = list(dict.fromkeys(each.title for each in interceptors))
    more = len(titles) - _MOST_NAMED
    return ", ".join(titles[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
