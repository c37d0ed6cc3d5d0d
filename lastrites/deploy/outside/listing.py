"""Runs the inventory's command once."""

import tempfile
from pathlib import Path
from textwrap import shorten

from lastrites import timeouts
from lastrites.errors import LastritesError
from lastrites.facts.listings import lines_of
from lastrites.host.files import MIB
from lastrites.host.process import Process

MOST_MIB = 16
_LAST_WORDS, _LONGEST_COMMAND = 500, 80


def listing(command: str, folder: Path | None) -> list[str]:
    lines: list[str] = []
    size, shown = 0, f"the inventory, `{shorten(command, _LONGEST_COMMAND)}`,"

    def hear(line: str) -> None:
        nonlocal size
        size += len(line) + 1
        if size <= MOST_MIB * MIB:
            lines.append(line)

    with tempfile.NamedTemporaryFile() as errors:
        shell = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" 2>"$0"', errors.name, command]
        process = Process("the inventory", shell, cwd=folder, on_line=hear)
        try:
            timeouts.poll(
                lambda: not process.running or size > MOST_MIB * MIB,
                timeouts.REQUEST,
                lambda: f"{shown} has not ended. It must print its lines and exit",
            )
        finally:
            process.kill()
        if size > MOST_MIB * MIB:
            raise LastritesError(f"{shown} printed more than the limit of {MOST_MIB} MiB")
        if code := process.wait():
            said = errors.read(MIB).decode(errors="replace").strip()[-_LAST_WORDS:]
            hint = "It must succeed with nothing to list too: follow a grep with `|| true`"
            raise LastritesError(f"{shown} failed (exit code {code}). {said or hint}")
    return lines_of(lines)
