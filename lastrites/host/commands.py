"""Short commands, whose answer is waited for."""

import shlex
import subprocess
from pathlib import Path

from lastrites import timeouts
from lastrites.errors import LastritesError


def ask(program: Path | str, *args: str, seconds: float = timeouts.REQUEST) -> str:
    """Run a short command and return its standard output."""
    shown, patience = shlex.join([Path(program).name, *args]), timeouts.scaled(seconds)
    try:
        done = subprocess.run(
            [program, *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=patience,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise LastritesError(f"`{shown}` did not answer within {patience:g} s.") from None
    except OSError as error:
        raise LastritesError(f"`{shown}` could not be run: {error.strerror}.") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-5:]
        raise LastritesError("\n  ".join([f"`{shown}` failed (exit code {done.returncode}).", *said]))
    return done.stdout
