"""One call to a fake and back. It is recorded, and a fault may fail it, hold it or lose its reply."""

from dataclasses import replace

from lastrites.history.entries import Call
from lastrites.history.history import History
from lastrites.proxy.faults import Faults

INJECTED = "lastrites failed this call"


class Passage:
    def __init__(self, call: Call, history: History, faults: Faults) -> None:
        self._call, self._history, self._fault = call, history, faults.catch(call)
        call.fault = self._fault.action if self._fault else ""
        call.phase = "held" if call.fault == "hold" else "arrived"
        history.record(call)

    async def goes_on(self) -> bool:
        """Whether the fake is to get it."""
        if not self._fault or await self._fault.lets_through():
            return True
        self._call.fault = "fail"
        self.fail(INJECTED)
        return False

    async def replies(self, code: int = 0) -> bool:
        """The fake has answered. Whether the caller is to hear of it."""
        self._record("answered", str(code or ""), code)
        return not self._fault or await self._fault.lets_reply()

    def fail(self, reason: str) -> None:
        self._record("failed", reason)

    def _record(self, phase: str, outcome: str, code: int = 0) -> None:
        detail = f"{self._call.path} {outcome}".strip()
        self._history.record(replace(self._call, phase=phase, code=code, detail=detail))
