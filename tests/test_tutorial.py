"""docs/tutorial.md, followed word for word."""

import re
import shlex
from pathlib import Path

import pytest

from tests.command import lastrites

TUTORIAL = (Path(__file__).parent.parent / "docs" / "tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL)


def follow(folder, *narrowed):
    """Each run, once the output that is shown for it has been compared."""
    runs = []
    for language, name, text in BLOCKS:
        if language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            (folder / name).write_text((folder / name).read_text().replace(old, new))
        elif name:
            (folder / name).write_text(text)
        elif text.startswith("lastrites "):
            ran = lastrites(folder, *shlex.split(text)[1:], *narrowed)
            runs.append((ran.code, set(ran.verdicts.values()) - {"skipped"}))
        elif language == "text":
            for line in text.splitlines():
                assert re.search(".*".join(map(re.escape, line.strip().split("…"))), ran.output)
    return runs


@pytest.mark.sandboxed
@pytest.mark.parametrize(
    "narrowed",
    [
        pytest.param(["-k", "controller_is_down", "--timeout-seconds=8"], id="one check"),
        pytest.param([], id="whole", marks=pytest.mark.long),
    ],
)
def test_the_bug_is_caught_and_mended(tmp_path, narrowed):
    assert follow(tmp_path, *narrowed) == [(1, {"fail"}), (0, {"pass"})]
