"""Objects from YAML files."""

from pathlib import Path

import yaml

from lastrites.kube.kinds import Json


def load_manifests(*paths: Path) -> list[Json]:
    return [each for path in paths for each in yaml.load_all(path.read_bytes(), yaml.CSafeLoader) if each]
