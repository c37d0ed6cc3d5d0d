"""Which scenarios run. By default those marked `slow` or `extended` do not."""

from collections.abc import Generator

import pytest

from lastrites.results.scenarios import scenario_of
from lastrites.text import counted

LEFT_OUT = pytest.StashKey[str]()  # a line for the summary


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("lastrites").addoption(
        "--all", action="store_true", dest="all_scenarios", help="run the slow and the extended scenarios too"
    )


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "slow: a scenario that waits out a timer, and so is outside the default run",
        "extended: a scenario that is outside the default run, as one that needs another build is",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    yield
    chose_marks = any(arg.startswith("-m") for arg in config.invocation_params.args) or config.option.markexpr
    if config.option.all_scenarios or chose_marks or any("::" in arg for arg in config.args):
        return
    left_out = {item: each for item in items if (each := scenario_of(item)) and (each.slow or each.extended)}
    # Whoever selects nothing else has asked for these.
    if left_out and (len(left_out) < len(items) or not (config.option.keyword or config.option.file_or_dir)):
        slow = sum(not each.extended for each in left_out.values())
        counts = {"slow scenario": slow, "extended scenario": len(left_out) - slow}
        said = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
        config.stash[LEFT_OUT] = f"Left out: {said}. Add --all to run those."
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]
