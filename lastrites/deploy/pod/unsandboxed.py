"""With --no-sandbox no path can be replaced, so a program is told where its volumes really are."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

_ELECTS = re.compile(r"--(leader-elect|enable-leader-election)(=true)?")


def adapted(
    command: Sequence[str], env: Mapping[str, str], mounts: Mapping[Path, Path], tmp: Path
) -> tuple[list[str], dict[str, str]]:
    real = {str(path): str(source) for path, source in mounts.items() if path != Path("/tmp")}
    paths = "|".join(map(re.escape, sorted(real, key=len, reverse=True)))

    def moved(text: str) -> str:
        return re.sub(rf"(?<![^=,:])({paths})(?=$|[/,:])", lambda found: real[found[1]], text)

    for path in sorted(map(Path, real)):
        if path.is_relative_to("/tmp") and not (link := tmp / path.relative_to("/tmp")).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(mounts[path])
    # A library finds the Lease's namespace in the account's folder, and cannot elect without it.
    program, *arguments = (
        f"--{found[1]}=false" if (found := _ELECTS.fullmatch(each)) else each for each in command
    )
    env = {name: value if name == "PATH" else moved(value) for name, value in env.items()}
    return [program, *map(moved, arguments)], env | {"TMPDIR": str(tmp)}
