"""Loaded only in the run of one cell of a matrix: it keeps only the scenarios that the cell still lacks."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--cell-scenario", action="append", default=[], metavar="NODEID")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if item.nodeid in config.option.cell_scenario]
