"""The pytest plugin. It has no entry point: a conftest.py asks for it, so other test runs never load it.

PYTEST_DONT_REWRITE, as a conftest.py may import this package before it asks.
"""

pytest_plugins = [
    "lastrites.plugin.options",
    "lastrites.plugin.session",
    "lastrites.plugin.fixtures",
    "lastrites.plugin.verdicts",
    "lastrites.plugin.output",
    "lastrites.plugin.parallel",
    "lastrites.plugin.pausing",
    "lastrites.plugin.git_bisect",
    "lastrites.plugin.exploring",
]
