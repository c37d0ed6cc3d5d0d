"""A subject that is written in Go: its releases come from the module proxy, and a checkout builds too."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lastrites.host import cache, go
from lastrites.subject import Choice


@dataclass(frozen=True)
class GoModule:
    path: str = ""  # none for the module in the declaration's own folder
    release: str = ""  # the one to test unless --subject names another
    package: str | Callable[[Path], str] = "."  # the folder of `main`, within the module's source

    def program(self, name: str, choice: Choice) -> Path:
        """The chosen build of the subject `name`."""
        if choice.source == "folder" and choice.path:
            return self._build_folder(name, choice.path)
        return choice.path or self._build_release(name, choice.version or self.release)

    def read(self, name: str, choice: Choice, extract: Callable[[Path], Any]) -> Any:
        """What `extract` finds in the chosen source. A release's is cached, as JSON."""
        if choice.source == "folder" and choice.path:
            return extract(choice.path)
        version = choice.version or self.release

        def store(draft: Path) -> None:
            (draft / "manifests.json").write_text(json.dumps(extract(go.download(self.path, version))))

        folder = cache.cached(f"go/{name}-manifests-{version}", f"fetching {name} {version}", store)
        return json.loads((folder / "manifests.json").read_text())

    def source(self, choice: Choice) -> Path:
        is_folder = choice.source == "folder"
        return (
            choice.path
            if is_folder and choice.path
            else go.download(self.path, choice.version or self.release)
        )

    def main_in(self, source: Path) -> Path:
        return Path(self.package if isinstance(self.package, str) else self.package(source))

    def _build_release(self, name: str, version: str) -> Path:
        def build(draft: Path) -> None:
            source = go.download(self.path, version)
            # Upstream points at sibling modules by folder, and a published module leaves those folders out.
            siblings = {
                each: f"{each} {version}" for each in go.replacements(source) if each.startswith(self.path)
            }
            with tempfile.TemporaryDirectory(dir=draft) as module:
                go.write_module(Path(module), self.path, version, siblings)
                package = str(self.path / self.main_in(source))
                go.build(f"{name} {version}", package, Path(module), draft / "manager")

        return cache.cached(f"go/{name}-{version}", f"building {name} {version}, once", build) / "manager"

    def _build_folder(self, name: str, source: Path) -> Path:
        def build(folder: Path) -> None:
            package = f"./{self.main_in(source)}"
            go.build(f"{name} from {source}", package, source, folder / "manager", resolve=False)

        return go.rebuilt(name, source, build) / "manager"
