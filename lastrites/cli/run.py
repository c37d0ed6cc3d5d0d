"""`lastrites run`: pytest on the bundled suites, from any folder."""

import pytest

from lastrites import bundle


def main(args: list[str]) -> int:
    return pytest.main(bundle.pytest_args(args))
