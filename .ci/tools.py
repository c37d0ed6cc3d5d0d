"""The part of `make lint` that is not about Python: the two Go shims and the GitHub workflows."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from lastrites.environment.embedded import build as kubernetes
from lastrites.environment.embedded.programs import resolve
from lastrites.errors import LastritesError
from lastrites.host import conda, go
from subjects.cloud_provider.build import DEFAULT, SHIM, write_shim

ROOT = Path(__file__).parent.parent
NEWEST = "1.37"  # the Kubernetes that CI builds anyway


def gofmt() -> None:
    goroot = Path(go.run("env", "GOROOT", cwd=ROOT, doing="finding gofmt").strip())
    _expect_silence(goroot / "bin" / "gofmt", "-d", *SHIM, kubernetes.MAIN)


def go_vet() -> None:
    modules = {
        "the provider shim": partial(write_shim, version=DEFAULT),
        "the control plane's main": partial(kubernetes.write_release_module, version=resolve(NEWEST)),
    }
    for what, write in modules.items():
        with tempfile.TemporaryDirectory() as module:
            write(Path(module))
            # With a build's own flags, Go compiles the dependencies once for both.
            go.run("vet", "-mod=mod", *go.BUILD_FLAGS, ".", cwd=Path(module), doing=f"vetting {what}")


def actionlint() -> None:
    workflows = sorted((ROOT / ".github" / "workflows").glob("*.yml"))
    _expect_silence(conda.install("actionlint").program("actionlint"), *workflows)


def _expect_silence(program: Path, *args: str | Path) -> None:
    done = subprocess.run([program, *args], cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode or done.stdout:
        raise LastritesError(done.stdout + done.stderr)


def main() -> int:
    failed = False
    for check in (gofmt, go_vet, actionlint):
        try:
            check()
            print(f"{check.__name__}: ok")
        except LastritesError as error:
            print(f"{check.__name__}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
