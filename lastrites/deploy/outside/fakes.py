"""The servers of --fake. Each scenario has its own, so that none meets what another has left."""

import socket
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from textwrap import shorten

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.host.process import Crashed, Process

_GRACE_SECONDS = 10


class Fakes:
    """They have started once something listens on each of the ports."""

    def __init__(self, commands: Sequence[str], folder: Path | None, ports: Collection[int]) -> None:
        self._awaited = [each for each in sorted(ports) if not _is_listened_on(each)]
        if ports and not self._awaited:
            raise LastritesError(
                f"something already listens on port {min(ports)}, so the fake cannot. "
                "Stop that, or leave out --fake to use it"
            )
        self._processes: list[Process] = []
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for each in commands:
                name = f"the fake `{shorten(each, 80)}`"
                self._processes.append(Process(name, ["/bin/sh", "-c", each], cwd=folder))
            timeouts.poll(self._have_started, timeouts.CONTROLLER_START, self._why_not)
            on_failure.pop_all()

    def check(self) -> None:
        for each in self._processes:
            try:
                each.check()
            except Crashed as crash:  # which would be taken for the subject's
                raise LastritesError(f"{crash}\nA fake must keep running, in the foreground.") from None

    def close(self) -> None:
        for each in self._processes:
            each.terminate()
        try:
            with suppress(LastritesError):
                timeouts.poll(self._have_stopped, _GRACE_SECONDS, str)
        finally:
            for each in self._processes:
                each.kill()

    def _have_started(self) -> bool:
        self.check()
        return all(map(_is_listened_on, self._awaited))

    def _have_stopped(self) -> bool:
        """The ports first, as a server is killed once its shell is seen to have ended."""
        if any(map(_is_listened_on, self._awaited)):
            return False
        return not any(each.running for each in self._processes)

    def _why_not(self) -> str:
        silent = ", ".join(str(each) for each in self._awaited if not _is_listened_on(each))
        tails = (f"{each.name} runs. {each.tail()}" for each in self._processes)
        return "\n".join([f"no fake listens on port {silent} of 127.0.0.1", *tails])


def _is_listened_on(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return not probe.connect_ex(("127.0.0.1", port))
